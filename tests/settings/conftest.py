import pytest


@pytest.fixture
def project(tmp_path, monkeypatch):
    folder = tmp_path / "project"
    (folder / ".git").mkdir(parents=True)
    monkeypatch.chdir(folder)
    return folder


@pytest.fixture
def global_file(private_folders):
    (private_folders / "config/toolkit").mkdir()
    return private_folders / "config/toolkit/config.toml"


@pytest.fixture
def toolkit(capsys):
    """Runs a command in this process, which spares each one the import of pydantic."""
    from types import SimpleNamespace

    from toolkit.cli.main import main

    def run(*argv):
        code = main("toolkit", list(map(str, argv)))
        out, err = capsys.readouterr()
        return SimpleNamespace(code=code, out=out, err=err)

    return run
