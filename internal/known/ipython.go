package known

var ipython = pythonLibrary{
	blocksLoop: []Place{{"/IPython/core/interactiveshell.py", "run_code"}},
}
