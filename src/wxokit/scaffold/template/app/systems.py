"""Stand-ins for the company register, the credit bureau and the storage. Put your clients for them here."""

from datetime import date
from decimal import Decimal

from pydantic import BaseModel


class Company(BaseModel):
    id: int
    name: str


class Credit(BaseModel):
    lender: str
    amount: Decimal
    due: date


_COMPANIES = {21: "Example Freight", 4711: "Example Mining"}
_PACKAGES: dict[str, bytes] = {}


def find_company(company_id: int) -> Company | None:
    return Company(id=company_id, name=_COMPANIES[company_id]) if company_id in _COMPANIES else None


def find_credits(company_id: int) -> list[Credit]:
    return [Credit(lender="Example Bank", amount=Decimal("1250.50") * company_id, due=date(2030, 6, 30))]


def store_package(package: bytes, *, idempotency_key: str) -> str:
    _PACKAGES.setdefault(idempotency_key, package)
    return f"https://files.example.com/cases/{idempotency_key}.zip"
