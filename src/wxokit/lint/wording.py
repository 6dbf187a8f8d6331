"""What a tool's name and description say of it, in English, Spanish or Portuguese."""

import re

from wxokit.runtime.secrets import words_of

_READS = frozenset(
    "analyse analyze ask calculate check classify compare compute convert count describe detect estimate evaluate "
    "extract fetch filter find generate get graphql list load look lookup predict preview query quote read "
    "recommend report retrieve score search show summarise summarize translate validate verify view analizar buscar "
    "calcular consultar leer ler listar obtener obter pesquisar validar verificar".split()
)
_WRITES = frozenset(
    "add approve assign book cancel change close create delete disable edit enable insert modify pay post purge "
    "register reject remove reset revoke save schedule send set submit transfer update upload write actualizar "
    "agregar apagar aprobar atualizar borrar cancelar crear criar eliminar enviar excluir guardar".split()
)
_FILLERS = frozenset(
    "a an the this tool function el la los las un una o de to for of todo tbd fixme description".split()
)


def only_reads(name: str) -> bool:
    words = words_of(name)
    return not _READS.isdisjoint(words) and _WRITES.isdisjoint(words[:1])


def says_it_writes(name: str) -> bool:
    words = words_of(name)
    return not _WRITES.isdisjoint(words) and _READS.isdisjoint(words[:1])


def is_vague(description: str, name: str) -> bool:
    """Whether a description adds no word to the name. Scripts that have no spaces between words are not judged."""
    if not description.strip() or len(description) > 100 or re.search(r"[^\x00-\u024f]", description):
        return False
    return set(words_of(description)) <= _FILLERS | set(words_of(name))


def snake_case(name: str) -> str:
    return "_".join(word.lower() for word in re.findall(r"[A-Z]+(?![a-z])|[A-Z]?[^\W_A-Z]+", name))
