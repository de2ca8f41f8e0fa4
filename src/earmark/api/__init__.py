"""The verbs. Each declares and documents its options, for Python, the command line and the reference alike.

A verb imports its work only when it is called, so that a command's `--help` waits for neither numpy nor torch.
"""

from earmark.core.cores import set_thread_defaults

set_thread_defaults()
