package known

import (
	"strings"
	"testing"
)

func TestOtherPython(t *testing.T) {
	for _, each := range []struct{ modules, command, want string }{
		{"/opt/bin/pypy3.9 /opt/lib/libpypy3.9-c.so", "pypy3 app.py", "PyPy"},
		{"/usr/bin/uwsgi /usr/lib/libpypy-c.so", "uwsgi", "PyPy"},
		{"/opt/bin/launcher /opt/lib/libpythonvm.so", "python", "GraalPy"},
		{"/jdk/bin/java /jdk/lib/server/libjvm.so", "java -jar /opt/jython-standalone-2.7.3.jar", "Jython"},
		{"/jdk/bin/java /jdk/lib/server/libjvm.so", "java -cp a.jar org.python.util.jython", "Jython"},
		{"/usr/bin/dotnet /usr/lib/libcoreclr.so", "dotnet /opt/ipy.dll", "IronPython"},
		{"/usr/bin/micropython", "micropython", "MicroPython"},
		{"/usr/bin/rustpython", "rustpython", "RustPython"},
		{"/jdk/bin/java /jdk/lib/server/libjvm.so", "java -jar shop.jar", ""},
		{"/usr/bin/unzip", "unzip jython.jar", ""},
		{"/usr/bin/bash", "bash -c pypy3", ""},
		{"/opt/pypy/bin/pypyr /opt/pypy/lib/libz.so", "pypyr", ""},
	} {
		if got := OtherPython(strings.Fields(each.modules), strings.Fields(each.command)); got != each.want {
			t.Errorf("%s: %q, want %q", each.command, got, each.want)
		}
	}
}
