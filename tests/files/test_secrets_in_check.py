from click.testing import CliRunner

from wxokit.cli import main


def test_check_warns_of_a_broken_secrets_file_and_shows_no_value(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "a.yaml").write_text("spec_version: v1\nkind: native\nname: a\ndescription: Helps with things.\n")
    for text, said in [
        ("[api.local]\ntoken = hunter2", "warning: wxokit.secrets.toml: is not valid TOML"),
        ('[api.live]\ntoken = ["hunter2"]', "warning: wxokit.secrets.toml: api.live.token must be text"),
    ]:
        (tmp_path / "wxokit.secrets.toml").write_text(text)
        done = CliRunner().invoke(main, ["check"], catch_exceptions=False)
        assert (done.exit_code, said in done.stderr, "hunter2" in done.output) == (0, True, False), done.output
