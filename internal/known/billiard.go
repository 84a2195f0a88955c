package known

// billiard is Celery's fork of multiprocessing.
var billiard = pythonLibrary{
	idle: []Place{{"/billiard/pool.py", "receive"}},
}
