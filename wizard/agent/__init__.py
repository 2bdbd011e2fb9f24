"""The code that is sent to hosts.

It must run on a bare Python 3.8: the standard library only, and relative imports only, because on a
host this package is called `rankwizard_agent`.
"""
