<?xml version="1.0" encoding="UTF-8"?>
<testsuites name="pystackx" tests="1" failures="1" errors="0">
  <testsuite name="pystackx" tests="1" failures="1" errors="0">
    <testcase classname="pystackx.crash" name="tests/test_it.py::test_parse[&#34;a&amp;b&#34;]" file="/app/pool.py" line="12">
      <failure type="null-dereference" message="null dereference in parse&lt;char&gt;, called from work"><![CDATA[Crash: null dereference in parse<char>, called from work
  signal     SIGSEGV at address 0x8
  thread     101 "worker"
  test       tests/test_it.py::test_parse["a&b"]  (on gw0)
  message    fast.c:40: parse: Assertion `length > 0 && length < capacity' failed.
  pending    ValueError: `x`
  cycle      parse → expand, 12,000 times
  C          parse<char>  (_fast.so)
  Python     work  /app/pool.py:12
               with lock:
  signature  0123456789ab

Process 100  python3 /srv/releases/2026-01-01/application/server.py --workers 4  (CPython 3.12.8)

Thread 101 "worker"  crashed  stack base 0x7ffd6a1c3020
  0x7ffd6a1c2f20  py  work         /app/pool.py:12
                        with lock:
  0x7ffd6a1c2ee0  C   parse<char>  (_fast.so)

2 threads  sleeping
  tids 100, 102; addresses are those of 100
  0x7ffd6a1c2f20  py  work         /app/pool.py:12
                        with lock:
  0x7ffd6a1c2ee0  C   parse<char>  (_fast.so)
]]></failure>
    </testcase>
  </testsuite>
</testsuites>
