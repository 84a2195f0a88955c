package known

var pdb = pythonLibrary{
	blocksLoop: []Place{{"/pdb.py", "interaction"}},
}
