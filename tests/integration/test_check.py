"""Each fault is planted on the test hosts, and `check` must name it and the host at fault."""

import re
import subprocess

import pytest

from support.commands import check
from support.testbed import PYTHON


def handled(report):
    return [(finding["code"], finding["hosts"]) for finding in report["findings"] if finding["handled"]]


def test_a_healthy_cluster_has_no_findings(bed):
    for host in bed.hosts:
        host.resolve_own_name_to(host.address)
    report = check(bed, full=True)
    assert (report["findings"], report["all_reduce"]["passed"]) == ([], True)
    assert [host.job_processes() for host in bed.hosts] == [{}, {}]
    assert [(host["name"], host["interface"], host["address"]) for host in report["hosts"]] == [
        ("node0", "eth0", "10.77.0.10"),
        ("node1", "enp96s0f0", "10.77.0.11"),
    ]


@pytest.mark.parametrize(
    ("address", "code"),
    [("127.0.1.1", "hostname-loopback"), (None, "hostname-unresolvable"), ("10.77.0.200", "hostname-wrong-address")],
)
def test_a_name_that_would_mislead_gloo_is_handled(bed, address, code):
    bed.hosts[0].resolve_own_name_to(bed.hosts[0].address)
    bed.hosts[1].resolve_own_name_to(address)
    report = check(bed)
    assert (handled(report), report["problems"]) == ([(code, ["node1"])], [])


def test_a_missing_python_comes_with_the_one_that_would_do(bed):
    report = check(bed, hosts=["node0", {"ssh": "node1", "python": "~/old/bin/python"}])
    assert report["problems"] == [("python-missing", ["node1"])]
    assert PYTHON in report["findings"][0]["fix"]


def test_a_python_without_torch(bed):
    bed.hosts[0].write("bare/bin/python", '#!/bin/sh\nexec ~/venv/bin/python -S "$@"\n', 0o755)
    report = check(bed, hosts=[{"ssh": "node0", "python": "~/bare/bin/python"}, "node1"])
    assert report["problems"] == [("module-missing", ["node0"])]


def test_a_script_on_one_host_only(bed):
    bed.hosts[0].write("project/train.py", "")
    report = check(bed, command="train.py", workdir="~/project")
    assert report["problems"] == [("path-missing", ["node1"])]
    assert "~/project" in report["findings"][0]["title"]


def test_a_script_in_another_folder_is_pointed_out(bed):
    bed.everywhere("project/train.py", "")
    report = check(bed, command="train.py")
    assert report["problems"] == [("path-missing", ["node0", "node1"])]
    assert "there is a train.py in ~/project" in " ".join(report["findings"][0]["evidence"])


def test_a_port_that_is_taken_names_its_holder(bed):
    listen = "import socket, sys; s = socket.create_server(('', 29500)); print(flush=True); sys.stdin.read()"
    command = bed.hosts[0].user_command("venv/bin/python", "-c", listen)
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as holder:
        holder.stdout.readline()
        report = check(bed, port=29500)
    assert report["problems"] == [("port-in-use", ["node0"])]
    assert "python (pid" in report["findings"][0]["evidence"][0]


def test_set_up_uses_functions_from_below_the_early_return_of_bashrc(bed):
    for host in bed.hosts:
        with (host.home / ".bashrc").open("a") as stream:
            stream.write('conda() { [ "$2" = train ] && PATH="$HOME/venv/bin:$PATH"; }\n')
    assert check(bed, python=None, setup="conda activate train")["problems"] == []
    report = check(bed, python=None, setup="conda activate trian")
    assert report["problems"] == [("module-missing", ["node0", "node1"])]
    assert "the set-up ended with status 1" in " ".join(report["findings"][0]["evidence"])


def test_for_people_it_draws_the_matrix_and_tells_its_progress(bed):
    bed.hosts[1].firewall("tcp dport != 22 reject with tcp reset")
    done = bed.rankwizard("check", bed.write_job(), "--quick")
    assert re.search(r"from \\ to +node0 +node1\nnode0 +· +✗ refused\nnode1 +✓ [\d.]+ ms +·\n", done.stdout)
    assert done.stdout.endswith("Not ready: 1 error to fix first.\n")
    assert "Testing the network between the hosts..." in done.stderr
