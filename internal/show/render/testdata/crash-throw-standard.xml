<?xml version="1.0" encoding="UTF-8"?>
<testsuites name="pystackx" tests="1" failures="1" errors="0">
  <testsuite name="pystackx" tests="1" failures="1" errors="0">
    <testcase classname="pystackx.crash" name="uncaught std::out_of_range in throw_standard" file="/src/fixtures/crash.py" line="58">
      <failure type="uncaught-exception" message="uncaught std::out_of_range in throw_standard"><![CDATA[Crash: uncaught std::out_of_range in throw_standard
  signal     SIGABRT, raised by the process itself
  thread     1543 "MainThread"
  message    std::out_of_range: row 12 is past the end
  C          throw_standard  crashes.cc:89  (crashes.so)
               KEEP void throw_standard(int) { throw std::out_of_range("row 12 is past the end"); }
  Python     provoke  /src/fixtures/crash.py:58
               function(depth)  # line: provoke
  signature  62b07216c5db

Process 1543  python3 /src/fixtures/crash.py /build/crashes.so throw_standard  (CPython 3.12.15, up 227ms, 14 MB)  on host, 2026-12-31 09:35:52 UTC

Thread 1543 "MainThread"  crashed  holds the GIL  stack base 0x7ffde6af4580
  0x7ffde6af4580  py  <module>        /src/fixtures/crash.py:72
                        globals()[caller](globals().get(name) or getattr(library, name), int(depth))
  0x7ffde6af4580  py  test_one        /src/fixtures/crash.py:62
                        provoke(*arguments)
  0x7ffde6af4580  py  provoke         /src/fixtures/crash.py:58
                        function(depth)  # line: provoke
  0x7ffde6af4010  C   throw_standard  crashes.cc:89  (crashes.so)
                        KEEP void throw_standard(int) { throw std::out_of_range("row 12 is past the end"); }
  0x7ffde6af3ff0  C   __cxa_throw     (libstdc++.so.6.0.36)
  0x7ffde6af3f80  C   abort           (libc.so.6)
]]></failure>
    </testcase>
  </testsuite>
</testsuites>
