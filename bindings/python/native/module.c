/* needle._native: what cffi cannot do, which is Arrow's PyCapsules, and what it would do in many calls,
 * which is a whole lookup. _native.pyi describes each function. Pointers cross as integers. */
#define PY_SSIZE_T_CLEAN
#include <Python.h>

#include <stdlib.h>
#include <string.h>

#include "batches.h"
#include "bus_errors.h"
#include "interrupt.h"
#include "times.h"

#define STREAM_CAPSULE "arrow_array_stream"
#define SCHEMA_CAPSULE "arrow_schema"

typedef struct {
    PyObject base;
    batches *data;
    char *report;
} Batches;

/* Capsules. Each owns a structure, and releases it unless a consumer has moved it out. */

static void stream_capsule_free(PyObject *capsule)
{
    struct ArrowArrayStream *stream = PyCapsule_GetPointer(capsule, STREAM_CAPSULE);
    if (stream->release)
        stream->release(stream);
    free(stream);
}

static void schema_capsule_free(PyObject *capsule)
{
    struct ArrowSchema *schema = PyCapsule_GetPointer(capsule, SCHEMA_CAPSULE);
    if (schema->release)
        schema->release(schema);
    free(schema);
}

static PyObject *capsule_new(size_t size, const char *name, PyCapsule_Destructor destructor, void **content)
{
    *content = calloc(1, size);
    PyObject *capsule = *content ? PyCapsule_New(*content, name, destructor) : PyErr_NoMemory();
    if (!capsule)
        free(*content);
    return capsule;
}

static PyObject *new_stream(PyObject *module, PyObject *unused)
{
    void *stream;
    (void)module, (void)unused;
    return capsule_new(sizeof(struct ArrowArrayStream), STREAM_CAPSULE, stream_capsule_free, &stream);
}

static PyObject *stream_address(PyObject *module, PyObject *capsule)
{
    void *stream = PyCapsule_GetPointer(capsule, STREAM_CAPSULE);
    (void)module;
    return stream ? PyLong_FromVoidPtr(stream) : NULL;
}

static PyObject *capsule_address(PyObject *module, PyObject *args)
{
    PyObject *capsule;
    const char *name;
    (void)module;
    void *content =
        PyArg_ParseTuple(args, "Os", &capsule, &name) ? PyCapsule_GetPointer(capsule, name) : NULL;
    return content ? PyLong_FromVoidPtr(content) : NULL;
}

static PyObject *spell_times(PyObject *module, PyObject *args)
{
    const char *values;
    Py_ssize_t size, width;
    int unit;
    (void)module;
    if (!PyArg_ParseTuple(args, "y#nC", &values, &size, &width, &unit))
        return NULL;
    if (width != sizeof(int32_t) && width != sizeof(int64_t))
        return PyErr_Format(PyExc_ValueError, "a time has 4 or 8 bytes");
    Py_ssize_t count = size / width;
    PyObject *out =
        PyByteArray_FromStringAndSize(NULL, (count + 1) * (Py_ssize_t)(sizeof(char *) + TIME_TEXT_SIZE));
    if (!out)
        return NULL;
    char **texts = (char **)PyByteArray_AsString(out);
    for (Py_ssize_t i = 0; i < count; i++) {
        int32_t narrow = 0;
        int64_t wide = 0;
        memcpy(width == sizeof wide ? (void *)&wide : (void *)&narrow, values + i * width, (size_t)width);
        texts[i] = (char *)(texts + count) + i * TIME_TEXT_SIZE;
        time_spell(width == sizeof wide ? wide : narrow, (char)unit, texts[i]);
    }
    return out;
}

/* The type Batches. */

static void batches_dealloc(PyObject *object)
{
    Batches *self = (Batches *)object;
    PyTypeObject *type = Py_TYPE(object);

    batches_unref(self->data);
    needle_free(self->report);
    ((freefunc)PyType_GetSlot(type, Py_tp_free))(object);
    Py_DECREF(type);
}

static Batches *batches_alloc(PyObject *type)
{
    Batches *self = (Batches *)PyType_GenericAlloc((PyTypeObject *)type, 0);
    if (!self)
        return NULL;
    self->data = batches_new();
    if (self->data)
        return self;
    Py_DECREF(self);
    PyErr_NoMemory();
    return NULL;
}

/* The protocol lets a producer ignore the requested schema. */
static PyObject *arrow_stream(PyObject *self, PyObject *const *args, Py_ssize_t count, PyObject *names)
{
    void *stream;
    PyObject *capsule =
        capsule_new(sizeof(struct ArrowArrayStream), STREAM_CAPSULE, stream_capsule_free, &stream);

    (void)args, (void)count, (void)names;
    if (!capsule || batches_share_stream(((Batches *)self)->data, stream))
        return capsule;
    Py_DECREF(capsule);
    return PyErr_NoMemory();
}

static PyObject *arrow_schema(PyObject *self, PyObject *unused)
{
    void *schema;
    PyObject *capsule = capsule_new(sizeof(struct ArrowSchema), SCHEMA_CAPSULE, schema_capsule_free, &schema);

    (void)unused;
    if (!capsule || batches_share_schema(((Batches *)self)->data, schema))
        return capsule;
    Py_DECREF(capsule);
    return PyErr_NoMemory();
}

static PyObject *layout(PyObject *self, PyObject *unused)
{
    batches *data = ((Batches *)self)->data;
    (void)unused;
    return Py_BuildValue("NNn", PyLong_FromVoidPtr(&data->schema), PyLong_FromVoidPtr(data->arrays),
                         (Py_ssize_t)data->count);
}

static PyObject *get_num_rows(PyObject *self, void *unused)
{
    (void)unused;
    return PyLong_FromLongLong(((Batches *)self)->data->rows);
}

static PyObject *get_report(PyObject *self, void *unused)
{
    (void)unused;
    return Py_BuildValue("z", ((Batches *)self)->report);
}

static PyObject *adopt(PyObject *type, PyObject *args)
{
    PyObject *schema_address, *array_address;

    if (!PyArg_ParseTuple(args, "OO", &schema_address, &array_address))
        return NULL;
    struct ArrowSchema *schema = PyLong_AsVoidPtr(schema_address);
    struct ArrowArray *array = PyLong_AsVoidPtr(array_address);
    Batches *self = PyErr_Occurred() ? NULL : batches_alloc(type);
    if (!self)
        return NULL;
    self->data->schema = *schema;
    schema->release = NULL;
    if (!array || batches_append(self->data, array))
        return &self->base;
    Py_DECREF(self);
    return PyErr_NoMemory();
}

static needle_status drain_result(needle_sql_result *result, Batches *out, needle_error *err)
{
    struct ArrowArrayStream stream;
    struct ArrowArray batch;

    needle_status st = needle_sql_result_report(result, &out->report, err);
    if (st != NEEDLE_OK) {
        needle_sql_result_close(result);
        return st;
    }
    st = needle_sql_result_stream(result, &stream, err);
    if (st != NEEDLE_OK)
        return st;
    int code = stream.get_schema(&stream, &out->data->schema);
    while (code == 0 && (code = stream.get_next(&stream, &batch)) == 0 && batch.release)
        code = !batches_append(out->data, &batch);
    if (code != 0 && needle_stream_error(&stream, err) == NEEDLE_OK)
        *err = (needle_error){NEEDLE_ENOMEM, "out of memory"};
    stream.release(&stream);
    return code == 0 ? NEEDLE_OK : err->status;
}

static PyObject *adopt_result(PyObject *type, PyObject *address)
{
    needle_error err;
    needle_sql_result *result = PyLong_AsVoidPtr(address);
    Batches *self = PyErr_Occurred() ? NULL : batches_alloc(type);

    if (!self) {
        needle_sql_result_close(result);
    } else if (drain_result(result, self, &err) != NEEDLE_OK) {
        Py_CLEAR(self);
        Py_XDECREF(PyObject_CallMethod(type, "_fail", "iy", (int)err.status, err.message));
    }
    return (PyObject *)self;
}

/* A whole lookup. */

typedef struct {
    void *source; /* a needle_index, or a needle_lake */
    bool managed;
    const needle_query_options *options;
    needle_text *keys;
    size_t key_count;
    bool report;
} request;

static needle_status run_lookup(const request *asked, Batches *out, needle_error *err)
{
    needle_query *query = NULL;
    struct ArrowArray batch;
    needle_query_options options =
        asked->options ? *asked->options : (needle_query_options){.struct_size = sizeof options};
    options.flags |= NEEDLE_QUERY_READ_AHEAD;

    needle_status st =
        asked->managed
            ? needle_lake_lookup(asked->source, asked->keys, asked->key_count, &options, &query, err)
            : needle_index_lookup(asked->source, asked->keys, asked->key_count, &options, &query, err);
    while (st == NEEDLE_OK) {
        st = needle_query_next(query, &batch, err);
        if (st != NEEDLE_OK || !batch.release)
            break;
        if (!batches_append(out->data, &batch)) {
            *err = (needle_error){NEEDLE_ENOMEM, "out of memory"};
            st = NEEDLE_ENOMEM;
        }
    }
    if (st == NEEDLE_OK) /* last, since a lookup that runs again may find a newer schema */
        st = needle_query_schema(query, &out->data->schema, err);
    if (st == NEEDLE_OK && asked->report)
        st = needle_query_report(query, &out->report, err);
    needle_query_close(query);
    return st;
}

/* The text belongs to the object. */
static bool borrow_text(PyObject *object, needle_text *out)
{
    Py_ssize_t size = 0;
    char *bytes = NULL;

    if (PyUnicode_Check(object))
        out->data = PyUnicode_AsUTF8AndSize(object, &size);
    else
        out->data = PyBytes_AsStringAndSize(object, &bytes, &size) == 0 ? bytes : NULL;
    out->size = (size_t)size;
    return out->data != NULL;
}

/* `asked` comes with room for one key; the caller frees any other that this puts there. */
static bool borrow_keys(PyObject *keys, request *asked)
{
    if (!PyTuple_Check(keys))
        return borrow_text(keys, asked->keys);
    asked->key_count = (size_t)PyTuple_Size(keys);
    asked->keys = calloc(asked->key_count + 1, sizeof *asked->keys);
    if (!asked->keys) {
        PyErr_NoMemory();
        return false;
    }
    for (size_t i = 0; i < asked->key_count; i++)
        if (!borrow_text(PyTuple_GetItem(keys, (Py_ssize_t)i), &asked->keys[i]))
            return false;
    return true;
}

static PyObject *lookup(PyObject *type, PyObject *const *args, Py_ssize_t count)
{
    needle_text only_key;
    needle_query_options for_tenant;
    needle_error err;
    Batches *self = NULL;

    if (count != 4 && count != 5)
        return PyErr_Format(PyExc_TypeError, "_lookup() takes 4 or 5 arguments");
    request asked = {PyLong_AsVoidPtr(args[0]), count == 5, PyLong_AsVoidPtr(args[2]), &only_key, 1,
                     args[3] == Py_True};
    if (asked.managed && asked.options && args[4] != Py_None) {
        for_tenant = *asked.options;
        asked.options = borrow_text(args[4], &for_tenant.namespace_id) ? &for_tenant : NULL;
    }
    if (!PyErr_Occurred() && borrow_keys(args[1], &asked))
        self = batches_alloc(type);
    if (self) {
        PyThreadState *thread = PyEval_SaveThread();
        interrupt_postpone();
        needle_status st = run_lookup(&asked, self, &err);
        PyEval_RestoreThread(thread);
        if (st != NEEDLE_OK) {
            Py_CLEAR(self);
            Py_XDECREF(PyObject_CallMethod(type, "_fail", "iy", (int)st, err.message));
        }
    }
    if (asked.keys != &only_key)
        free(asked.keys);
    return (PyObject *)self;
}

#define METHOD(function) ((PyCFunction)(void (*)(void))(function))

static PyMethodDef batches_methods[] = {
    {"__arrow_c_stream__", METHOD(arrow_stream), METH_FASTCALL | METH_KEYWORDS,
     "__arrow_c_stream__($self, /, requested_schema=None)\n--\n\nA new Arrow stream over the same buffers."},
    {"__arrow_c_schema__", arrow_schema, METH_NOARGS,
     "__arrow_c_schema__($self, /)\n--\n\nThe Arrow schema."},
    {"_layout", layout, METH_NOARGS, NULL},
    {"_adopt", adopt, METH_VARARGS | METH_CLASS, NULL},
    {"_adopt_result", adopt_result, METH_O | METH_CLASS, NULL},
    {"_lookup", METHOD(lookup), METH_FASTCALL | METH_CLASS, NULL},
    {0},
};

static PyGetSetDef batches_properties[] = {
    {"num_rows", get_num_rows, NULL, "The number of rows.", NULL},
    {"_report", get_report, NULL, NULL, NULL},
    {0},
};

static PyType_Slot batches_slots[] = {
    {Py_tp_dealloc, batches_dealloc},
    {Py_tp_methods, batches_methods},
    {Py_tp_getset, batches_properties},
    {0},
};

static PyType_Spec batches_spec = {
    .name = "needle._native.Batches",
    .basicsize = sizeof(Batches),
    .flags = Py_TPFLAGS_DEFAULT | Py_TPFLAGS_BASETYPE | Py_TPFLAGS_DISALLOW_INSTANTIATION,
    .slots = batches_slots,
};

static PyMethodDef functions[] = {
    {"new_stream", new_stream, METH_NOARGS, NULL},
    {"stream_address", stream_address, METH_O, NULL},
    {"capsule_address", capsule_address, METH_VARARGS, NULL},
    {"spell_times", spell_times, METH_VARARGS, NULL},
    {0},
};

static PyModuleDef definition = {PyModuleDef_HEAD_INIT, .m_name = "needle._native", .m_size = -1,
                                 .m_methods = functions};

PyMODINIT_FUNC PyInit__native(void);

PyMODINIT_FUNC PyInit__native(void)
{
    PyObject *module = PyModule_Create(&definition);
    PyObject *type = module ? PyType_FromSpec(&batches_spec) : NULL;
    PyObject *hooks = type ? PyLong_FromVoidPtr((void *)&interrupt_hooks) : NULL;

    catch_bus_errors();
    if (!hooks || PyModule_AddObjectRef(module, "Batches", type) < 0 ||
        PyModule_AddObjectRef(module, "INTERRUPT_HOOKS", hooks) < 0)
        Py_CLEAR(module);
    Py_XDECREF(type);
    Py_XDECREF(hooks);
    return module;
}
