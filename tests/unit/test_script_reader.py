import json
import subprocess
import sys

import pytest

from rankwizard.agent import script_reader
from rankwizard.facts import Sureness


@pytest.fixture
def read(tmp_path):
    def read(files, script="train.py", module=None):
        for path, text in files.items():
            (tmp_path / path).parent.mkdir(parents=True, exist_ok=True)
            (tmp_path / path).write_text(text)
        argv = [sys.executable, "-I", script_reader.__file__, "", json.dumps([None if module else script, module])]
        report = json.loads(subprocess.run(argv, cwd=tmp_path, capture_output=True, check=True).stdout)
        return report | {"missing": {each["name"]: Sureness(each["sureness"]).name for each in report["missing"]}}

    return read


@pytest.mark.parametrize(
    ("source", "sureness"),
    [
        ("import absent.inner", "ALWAYS"),
        ("if __name__ == '__main__':\n    from absent import x", "ALWAYS"),
        ("def main():\n    import absent", "IN_A_FUNCTION"),
        ("def main():\n    if wanted:\n        import absent", "GUARDED"),
        ("try:\n    import absent\nexcept ImportError:\n    pass", "GUARDED"),
        ("if TYPE_CHECKING:\n    import absent", "GUARDED"),
        ("with suppress(ImportError):\n    import absent", "GUARDED"),
    ],
)
def test_only_an_import_that_must_run_is_sure(read, source, sureness):
    assert read({"train.py": f"import os.path, yaml.anything\n{source}"})["missing"] == {"absent": sureness}


def test_the_projects_own_imports_are_followed_through_packages_and_cycles(read):
    report = read(
        {
            "train.py": "def later():\n    import optional, pkg.a\nimport pkg.a\nfrom space.deep import leaf, function",
            "optional.py": "import absent_in_optional",
            "pkg/__init__.py": "from . import b",
            "pkg/a.py": "from .b import x\nimport pkg.gone\ndef f():\n    import absent_in_helper",
            "pkg/b.py": "from . import a\nimport train",
            "space/deep/leaf.py": "",
            "unused.py": "import absent_in_unused",
        }
    )
    assert set(report["files"]) == {"__main__", "optional", "pkg", "pkg.a", "pkg.b", "space.deep.leaf"}
    assert report["missing"] == {
        "pkg.gone": "ALWAYS",
        "absent_in_optional": "IN_A_FUNCTION",
        "absent_in_helper": "GUARDED",
        "space.deep.function": "GUARDED",
    }


def test_a_script_sees_its_own_folder_and_a_module_the_current_one(read):
    files = {"tools/train.py": "import sibling, top", "tools/sibling.py": "", "top.py": ""}
    assert read(files, "tools/train.py")["missing"] == {"top": "ALWAYS"}
    assert read(files, module="tools.train")["missing"] == {"sibling": "ALWAYS"}
    assert read(files, module="tools.absent")["missing"]["tools.absent"] == "ALWAYS"


@pytest.mark.parametrize(
    ("source", "backend"),
    [
        ("dist.init_process_group('NCCL')", "nccl"),
        ("init_process_group(backend='gloo', rank=0)", "gloo"),
        ("dist.init_process_group('nccl' if cuda else 'gloo')", None),
        ("if cuda:\n    dist.init_process_group('nccl')\nelse:\n    dist.init_process_group('gloo')", None),
        ("# dist.init_process_group('nccl')", None),
        ("import helper", None),
    ],
)
def test_the_backend_is_stated_only_beyond_doubt(read, source, backend):
    assert read({"train.py": source, "helper.py": "def f():\n    init_process_group('nccl')"})["backend"] == backend


def test_a_syntax_error_counts_only_in_a_file_that_must_be_read(read):
    assert "syntax_error" not in read({"train.py": "if old:\n    import legacy", "legacy.py": "print 'x'"})
    assert read({"train.py": "import legacy"})["syntax_error"].startswith("legacy.py, line 1")
