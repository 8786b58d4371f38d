"""Route the requests of subprocesses through the captures of the process that started them.

The parent runs `server` on loopback. A Python subprocess installs capture as it starts
(`bootstrap`, `startup/`) and asks the parent about each request (`link`). Any other program is
given URLs and proxy variables that lead to the server (`redirection`), which is then its HTTP
proxy (`proxy`). `supervision` turns all of this on and off.
"""
