/* The few parts of the C API that the fixtures use. They are the same from 2.7
   to 3.15, so one build serves every interpreter, and needs no headers. */
#pragma once
#define _GNU_SOURCE
#include <stdint.h>

typedef struct PyObject PyObject;
typedef struct {
    const char *name;
    PyObject *(*call)(PyObject *self, PyObject *argument);
    int flags;
    const char *doc;
} PyMethodDef;
enum { METH_VARARGS = 1, METH_NOARGS = 4, METH_O = 8 };

PyObject *PyCFunction_NewEx(PyMethodDef *, PyObject *, PyObject *);
PyObject *PyImport_AddModule(const char *);
PyObject *PyImport_ImportModule(const char *);
PyObject *PyObject_CallFunction(PyObject *, const char *, ...);
PyObject *PyObject_CallMethod(PyObject *, const char *, const char *, ...);
PyObject *PyObject_CallObject(PyObject *, PyObject *);
PyObject *Py_BuildValue(const char *, ...);
int PyObject_SetAttrString(PyObject *, const char *, PyObject *);
int PyArg_Parse(PyObject *, const char *, ...);
int PyArg_ParseTuple(PyObject *, const char *, ...);
int PyRun_SimpleStringFlags(const char *, void *);
void Py_IncRef(PyObject *);
void PyErr_Print(void);
void PyEval_InitThreads(void) __attribute__((weak));
void *PyEval_SaveThread(void);
void PyEval_RestoreThread(void *);
int PyGILState_Ensure(void);
void PyGILState_Release(int);
void *Py_NewInterpreter(void);
void *PyInterpreterState_Head(void);
void *PyThreadState_New(void *);
void *PyInterpreterState_Get(void) __attribute__((weak));
void _PyInterpreterState_SetEvalFrameFunc(void *, void *) __attribute__((weak));
PyObject *_PyEval_EvalFrameDefault(void *, void *, int) __attribute__((weak));

#define NONE Py_BuildValue("")
/* Keeps a call from becoming a jump, so that its caller stays on the stack. */
#define STAY() __asm__ volatile("" ::: "memory")

/* record.c */
void record_outer_frames(void);
void stop_records_at(uintptr_t frame_address);
void announce(void);
void add_functions(PyMethodDef *functions);
void install(void);

extern PyMethodDef caller_functions[], damage_functions[], target_functions[], lock_functions[], work_functions[];
