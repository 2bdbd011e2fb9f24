# One text for each finding code: what happened, what it would cause, and the usual fix.
# docs/findings.md is made from this file by `make docs`. Codes are public: add, never rename.

ssh-unreachable:
  topic: Access
  severity: error
  what: rankwizard could not open an SSH connection to the host, or run a command there.
  impact: Nothing would start on this host, and the other hosts would wait for it in silence.
  fix: Check the name and the port. When `ssh HOST` works in a terminal, it works here too.
ssh-auth-failed:
  topic: Access
  severity: error
  what: The host answered, but did not accept the user's keys or password.
  impact: Nothing would start on this host, and the other hosts would wait for it in silence.
  fix: Check the user name (write USER@HOST) and the password, or install your key with `ssh-copy-id`.
host-key-unknown:
  topic: Access
  severity: error
  what: This is the first connection to the host, and nobody has accepted its key yet.
  impact: Without a known key we cannot tell the host from a machine that pretends to be it.
  fix: Connect once from a terminal, with rankwizard or `ssh HOST`, and accept the key if it is the right one.
host-key-changed:
  topic: Access
  severity: error
  what: The host shows a different key from the one in your known_hosts file.
  impact: The host was reinstalled, or another machine pretends to be it and would get your password.
  fix: Ask the host's administrator. Only if it was reinstalled, remove the old key with `ssh-keygen -R HOST`.
duplicate-host:
  topic: Access
  severity: error
  what: Two entries in the host list lead to the same machine.
  impact: Two launchers would share the same GPUs, and the machine that you meant would stay idle.
  fix: Keep one entry. To run more ranks on one machine, raise its number of ranks (`procs`).

hostname-loopback:
  topic: Names
  severity: error
  what: >-
    A host's own name resolves to a loopback address such as 127.0.1.1, which means "this machine".
    Debian and Ubuntu set this up by default.
  impact: >-
    The host tells the others to call it at an address that means "myself". They call themselves
    instead: one rank fails with "Connection refused" and another hangs.
  fix: rankwizard names the interface for you. For other jobs, put the host's real address in /etc/hosts.
hostname-unresolvable:
  topic: Names
  severity: error
  what: A host cannot turn its own name into an address.
  impact: The host falls back to loopback, which the others cannot reach, and the job fails or hangs at the start.
  fix: rankwizard names the interface for you. For other jobs, add the host's name to /etc/hosts.
hostname-wrong-address:
  topic: Names
  severity: error
  what: A host's own name resolves to an address that it does not have, or that the other hosts cannot reach.
  impact: The other ranks call an address where nobody answers, and the job fails or hangs at the start.
  fix: rankwizard names the interface for you. For other jobs, correct the address in /etc/hosts.

interface-missing:
  topic: Network
  severity: error
  what: The job names a network interface or address that the host does not have.
  impact: The ranks on this host would fail at the start. Interface names often differ between hosts.
  fix: Remove the setting, and rankwizard finds a working interface for each host.
interface-wrong:
  topic: Network
  severity: error
  what: The job names a network interface that exists, but the other hosts cannot reach it.
  impact: The ranks would try to connect to each other for many minutes, and print nothing.
  fix: Remove the setting, and rankwizard finds a working interface for each host.
no-common-network:
  topic: Network
  severity: error
  what: The hosts could not connect to each other on any of their addresses.
  impact: The job would hang at the start. That you can reach each host does not mean that they reach each other.
  fix: >-
    Put the hosts on one network, or ask an administrator whether a router or firewall separates them.
    Containers need host networking (`docker run --network host`).
address-family-mismatch:
  topic: Network
  severity: error
  what: Some hosts can be reached only by IPv4, and others only by IPv6.
  impact: The ranks would fail while connecting, because all of them must use the same kind of address.
  fix: Give every host an IPv4 address on one network, or choose interfaces that have only IPv6 everywhere.
ports-blocked:
  topic: Network
  severity: error
  what: There is a path between the hosts, but connections to a random port do not get through.
  impact: The job would seem to start, and then hang in silence for many minutes.
  fix: Ask an administrator to allow all TCP ports between the job's hosts.
port-in-use:
  topic: Network
  severity: error
  what: The port on which the ranks meet is taken on the master, the first host.
  impact: The master's launcher fails, and the other hosts wait, or talk to the wrong program.
  fix: "Set `port: auto`, or end the program that holds the port. It is often an earlier job."

peer-not-launched:
  topic: Layout
  severity: error
  what: The launcher did not start its ranks on one host, while the other hosts wait for them.
  impact: Training starts only when every rank has joined. The others would wait for 15 minutes or more.
  fix: Read the launcher's output for that host, mend what it names, and start the job again.

python-missing:
  topic: Software
  severity: error
  what: The host has no working Python 3.8 or newer where the job looks for one.
  impact: Nothing would start on this host, and the other hosts would wait for it in silence.
  fix: Set `python` to the full path of a Python on that host. Miniforge installs one without root.
module-missing:
  topic: Software
  severity: error
  what: The job's Python cannot import a module that the job needs, such as torch.
  impact: The job would fail at once on this host, and the other hosts would wait for it in silence.
  fix: Install the module on that host, or choose the Python that has it.
path-missing:
  topic: Software
  severity: error
  what: The job's folder, its script or a file under `needs` is not on the host.
  impact: The job would fail at once on this host, and the other hosts would wait for it in silence.
  fix: >-
    Check the spelling and the job's folder. Every host needs its own copy of your files: copy them
    with `scp -r` or `rsync`.
setup-failed:
  topic: Software
  severity: warning
  what: The job's `setup` lines end in an error. It is an error if they exit the shell or never finish.
  impact: The job would run without the environment that you meant, or would not start at all.
  fix: Log in to the host and type the same lines, in your home folder, to see what goes wrong.

gpu-missing:
  topic: GPUs
  severity: error
  what: A chosen GPU does not exist. It is a warning if a host merely has more ranks than GPUs.
  impact: A rank that asks for a GPU that is not there fails with "invalid device ordinal".
  fix: Choose GPUs by the numbers that nvidia-smi shows on that host. Each host counts from 0.
gpu-busy:
  topic: GPUs
  severity: warning
  what: Another program is using a chosen GPU.
  impact: Your job or the other program may run out of GPU memory, and both will be slower.
  fix: Choose other GPUs, or wait for the other program to end.

rank-exception:
  topic: Running
  severity: error
  what: The script raised an exception, or exited with an error status, in one rank.
  impact: A job cannot go on without one of its ranks. The others then fail with errors that only mislead.
  fix: Mend this error first. The other ranks' errors follow from it.
rank-killed:
  topic: Running
  severity: error
  what: A rank was ended by a signal that did not come from rankwizard or the launcher.
  impact: A job cannot go on without one of its ranks. The others then fail with errors that only mislead.
  fix: Read the rank's last lines. A crash in compiled code often comes from packages that do not fit together.
collective-timeout:
  topic: Running
  severity: error
  what: Ranks gave up waiting for another rank.
  impact: The rank that reports the timeout is rarely the cause. It was waiting for a slower one.
  fix: Look for a rank that was doing something alone, such as evaluating or saving, in the other ranks' output.
peer-closed:
  topic: Running
  severity: error
  what: Ranks lost their connection to another rank, and no rank reported an error of its own.
  impact: A job cannot go on without one of its ranks.
  fix: Look for a rank that ended early. All ranks must run the same number of steps.
host-lost:
  topic: Running
  severity: error
  what: A host went away in the middle of the run, or the process that watches the run there did.
  impact: A job cannot go on without one of its hosts.
  fix: Check whether the host restarted (`uptime`) or lost its network, and start the job again.
hangup:
  topic: Running
  severity: error
  what: The launcher was sent SIGHUP, the signal that a closing terminal or a logout sends.
  impact: The launcher ends all of its ranks, and the job ends on every host.
  fix: Ask the administrator whether the host ends a user's programs at logout.
stopped-by-signal:
  topic: Running
  severity: error
  what: Something other than `rankwizard stop` sent the launcher a signal.
  impact: The launcher ends all of its ranks, and the job ends on every host.
  fix: Find out who sent it. It may be a `kill` or `pkill`, a shutdown, or a time limit on the host.

not-checked:
  topic: Other
  severity: info
  what: A check could not be made. It is an error if no launch is possible without it.
  impact: This is not a pass. A problem here would show only after the launch.
  fix: Check again. If it stays, the evidence says what was in the way.
