/* The part of the Python package that runs for each record. It uses only <lookback/api.h> and the
 * stable ABI, so one build serves every Python from 3.10 on. The interpreter's lock guards all of
 * its state.
 *
 * A record's type is known only when it is made, from its name, its keys and the types of its
 * values. Each such combination is a Variant, which is defined once and found again by name. */
/* NOLINTNEXTLINE(readability-identifier-naming): Python's name */
#define Py_LIMITED_API 0x030A0000
#define PY_SSIZE_T_CLEAN
#include <Python.h>

#include <stdbool.h>
#include <string.h>

#include <lookback/api.h>

enum {
  /* Definitions are never freed, and a buffer has room for fewer than this anyway. */
  MOST_VARIANTS = 30000,
  /* CO_COROUTINE, CO_ITERABLE_COROUTINE and CO_ASYNC_GENERATOR, as the inspect module has them. */
  AWAITING_CODE = 0x80 | 0x100 | 0x200
};

/* Keyword arguments, as Lookback takes them. */
struct Values {
  size_t count;
  unsigned char codes[LOOKBACK_MAX_FIELDS];
  struct lookback_value all[LOOKBACK_MAX_FIELDS + 1]; /* the first is for a span's id */
  uint64_t numbers[LOOKBACK_MAX_FIELDS];
  PyObject* texts; /* a list that keeps converted values alive, or null */
};

struct Variant {
  struct Variant* next;
  PyObject* keys; /* a tuple, or null */
  uint32_t kind;
  unsigned char codes[LOOKBACK_MAX_FIELDS];
  struct lookback_event* event;
  struct lookback_event* end; /* these two are of LOOKBACK_KIND_BEGIN */
  struct lookback_event* resume;
};

static PyObject* variants; /* by name: the address of the first */
static size_t variant_count;
static PyObject* overflow_name;
static PyObject* span_type;
static PyObject* decorate;

/* Text that is no valid Unicode, such as some file names, is recorded with escapes. */
static bool take_as_text(PyObject* object, struct lookback_value* value, struct Values* values) {
  PyErr_Clear();
  PyObject* const text = PyObject_Str(object);
  if (text == NULL && PyErr_ExceptionMatches(PyExc_Exception)) {
    static const char failed[] = "(str() failed)";
    PyErr_Clear();
    *value = (struct lookback_value){failed, sizeof failed - 1};
    return true;
  }
  PyObject* const bytes =
      text != NULL ? PyUnicode_AsEncodedString(text, "utf-8", "backslashreplace") : NULL;
  Py_XDECREF(text);
  if (bytes == NULL) return false;
  if (values->texts == NULL) values->texts = PyList_New(0);
  const bool is_kept = values->texts != NULL && PyList_Append(values->texts, bytes) == 0;
  *value = (struct lookback_value){PyBytes_AsString(bytes), (size_t)PyBytes_Size(bytes)};
  Py_DECREF(bytes);
  return is_kept;
}

/* Gives the code of a number, or 0 for anything else, perhaps with an exception set. */
static unsigned char take_number(PyObject* object, uint64_t* bits) {
  if (PyBool_Check(object)) {
    *bits = object == Py_True;
    return LOOKBACK_TYPE_BOOL;
  }
  if (PyLong_Check(object) || PyIndex_Check(object)) {
    int overflow = 0;
    *bits = (uint64_t)PyLong_AsLongLongAndOverflow(object, &overflow);
    if (overflow != 0) *bits = PyLong_AsUnsignedLongLong(object);
    if (*bits == UINT64_MAX && PyErr_Occurred() != NULL) return 0;
    return overflow != 0 ? LOOKBACK_TYPE_U64 : LOOKBACK_TYPE_I64;
  }
  if (!PyFloat_Check(object)) return 0;
  const double real = PyFloat_AsDouble(object);
  memcpy(bits, &real, sizeof real);
  return LOOKBACK_TYPE_F64;
}

static bool take_value(PyObject* object, size_t at, struct Values* values) {
  struct lookback_value* const value = &values->all[at + 1];
  values->codes[at] = LOOKBACK_TYPE_TEXT;
  *value = (struct lookback_value){NULL, 0};
  if (PyUnicode_CheckExact(object)) {
    Py_ssize_t size = 0;
    value->data = PyUnicode_AsUTF8AndSize(object, &size);
    value->size = (size_t)size;
    return value->data != NULL || take_as_text(object, value, values);
  }
  const unsigned char code = take_number(object, &values->numbers[at]);
  if (code != 0) {
    values->codes[at] = code;
    *value = (struct lookback_value){&values->numbers[at], code == LOOKBACK_TYPE_BOOL ? 1U : 8U};
  } else if (PyBytes_Check(object)) {
    values->codes[at] = LOOKBACK_TYPE_BYTES;
    *value = (struct lookback_value){PyBytes_AsString(object), (size_t)PyBytes_Size(object)};
  } else if (object != Py_None) {
    return take_as_text(object, value, values);
  }
  return true;
}

/* Whatever it returns, the caller releases `texts`. */
static bool take_values(PyObject* const* objects, size_t count, struct Values* values) {
  values->count = count;
  values->texts = NULL;
  for (size_t at = 0; at < count; ++at) {
    if (!take_value(objects[at], at, values)) return false;
  }
  return true;
}

static const char* name_text(PyObject* name) {
  Py_ssize_t size = 0;
  const char* const text = PyUnicode_AsUTF8AndSize(name, &size);
  if (text == NULL || (size != 0 && strlen(text) == (size_t)size)) return text;
  PyErr_Format(PyExc_ValueError, "%R can't be a name or a key: it is empty or has a NUL", name);
  return NULL;
}

static struct lookback_event* define(PyObject* name, uint32_t kind,
                                     const struct lookback_field* fields, size_t count) {
  const struct lookback_definition definition = {.struct_size = sizeof definition,
                                                 .name = name != NULL ? name_text(name) : NULL,
                                                 .kind = kind,
                                                 .level = LOOKBACK_LEVEL_INFO,
                                                 .fields = fields,
                                                 .field_count = count};
  struct lookback_event* event = NULL;
  if (definition.name != NULL && lookback_define(&definition, &event) != 0) PyErr_NoMemory();
  return event;
}

static bool define_variant(struct Variant* variant, PyObject* name, size_t count) {
  struct lookback_field fields[LOOKBACK_MAX_FIELDS];
  for (size_t at = 0; at < count; ++at) {
    const char* const key =
        variant->keys != NULL ? name_text(PyTuple_GetItem(variant->keys, (Py_ssize_t)at)) : "value";
    if (key == NULL) return false;
    fields[at] = (struct lookback_field){
        .struct_size = sizeof fields[at], .key = key, .type = variant->codes[at]};
  }
  variant->event = define(name, variant->kind, fields, count);
  if (variant->event == NULL || variant->kind != LOOKBACK_KIND_BEGIN) return variant->event != NULL;
  const struct lookback_field id = {
      .struct_size = sizeof id, .key = "resumed_id", .type = LOOKBACK_TYPE_U64};
  PyObject* const resume_name = PyUnicode_FromFormat("%U.resume", name);
  variant->resume = define(resume_name, LOOKBACK_KIND_SPAN, &id, 1);
  Py_XDECREF(resume_name);
  variant->end = variant->resume != NULL ? define(name, LOOKBACK_KIND_END, NULL, 0) : NULL;
  return variant->end != NULL;
}

static struct Variant* add_variant(PyObject* name, struct Variant wanted, size_t count) {
  if (!define_variant(&wanted, name, count)) return NULL;
  struct Variant* const variant = PyMem_Malloc(sizeof *variant);
  PyObject* const address = variant != NULL ? PyLong_FromVoidPtr(variant) : PyErr_NoMemory();
  const bool is_listed = address != NULL && PyDict_SetItem(variants, name, address) == 0;
  Py_XDECREF(address);
  if (!is_listed) {
    PyMem_Free(variant);
    return NULL;
  }
  Py_XINCREF(wanted.keys);
  *variant = wanted;
  ++variant_count;
  return variant;
}

static bool fits(const struct Variant* variant, uint32_t kind, PyObject* keys,
                 const struct Values* values) {
  if (variant->kind != kind) return false;
  for (size_t at = 0; at < values->count; ++at) {
    if (variant->codes[at] != values->codes[at]) return false;
  }
  return variant->keys == keys || (variant->keys != NULL && keys != NULL &&
                                   PyObject_RichCompareBool(variant->keys, keys, Py_EQ) == 1);
}

/* Past the limit, a new name gets one that says so, and `values` is emptied unless it's a
 * counter's. */
static struct Variant* variant_for(PyObject* name, uint32_t kind, PyObject* keys,
                                   struct Values* values) {
  PyObject* const known = PyDict_GetItemWithError(variants, name);
  struct Variant* const first = known != NULL ? PyLong_AsVoidPtr(known) : NULL;
  for (struct Variant* variant = first; variant != NULL; variant = variant->next) {
    if (fits(variant, kind, keys, values)) return variant;
  }
  if (PyErr_Occurred() != NULL) return NULL;
  if (variant_count >= MOST_VARIANTS && name != overflow_name) {
    if (kind != LOOKBACK_KIND_COUNTER) values->count = 0;
    return variant_for(overflow_name, kind, NULL, values);
  }
  struct Variant wanted = {.next = first, .keys = keys, .kind = kind};
  memcpy(wanted.codes, values->codes, values->count);
  return add_variant(name, wanted, values->count);
}

/* Gives the number of keyword arguments, or -1. */
static Py_ssize_t check_call(const char* function, PyObject* const* arguments, Py_ssize_t count,
                             PyObject* keys) {
  if (count != 1 || !PyUnicode_Check(arguments[0])) {
    PyErr_Format(PyExc_TypeError, "lookback.%s() takes a name, and then fields as key=value",
                 function);
    return -1;
  }
  const Py_ssize_t fields = keys != NULL ? PyTuple_Size(keys) : 0;
  if (fields <= LOOKBACK_MAX_FIELDS) return fields;
  PyErr_Format(PyExc_ValueError, "%R has %zd fields, and the most is %d", arguments[0], fields,
               LOOKBACK_MAX_FIELDS);
  return -1;
}

static PyObject* emit(PyObject* name, uint32_t kind, PyObject* keys, PyObject* const* objects,
                      size_t count) {
  struct Values values;
  const struct Variant* const variant =
      take_values(objects, count, &values) ? variant_for(name, kind, keys, &values) : NULL;
  if (variant != NULL) lookback_emit(variant->event, values.all + 1, values.count);
  Py_XDECREF(values.texts);
  return variant != NULL ? Py_NewRef(Py_None) : NULL;
}

static PyObject* event(PyObject* Py_UNUSED(module), PyObject* const* arguments, Py_ssize_t count,
                       PyObject* keys) {
  const Py_ssize_t fields = check_call("event", arguments, count, keys);
  if (fields < 0) return NULL;
  return emit(arguments[0], LOOKBACK_KIND_EVENT, keys, arguments + 1, (size_t)fields);
}

static PyObject* counter(PyObject* Py_UNUSED(module), PyObject* const* arguments,
                         Py_ssize_t count) {
  if (count != 2 || !PyUnicode_Check(arguments[0]) || !PyNumber_Check(arguments[1]))
    return PyErr_Format(PyExc_TypeError, "lookback.counter() takes a name and a number");
  uint64_t bits = 0;
  const bool is_plain = take_number(arguments[1], &bits) != 0;
  PyErr_Clear();
  PyObject* const number = is_plain ? Py_NewRef(arguments[1]) : PyNumber_Float(arguments[1]);
  if (number == NULL) return NULL;
  PyObject* const result = emit(arguments[0], LOOKBACK_KIND_COUNTER, NULL, &number, 1);
  Py_DECREF(number);
  return result;
}

static PyObject* log_message(PyObject* Py_UNUSED(module), PyObject* arguments) {
  struct lookback_message message = {.struct_size = sizeof message};
  Py_ssize_t text_size = 0;
  Py_ssize_t logger_size = 0;
  if (PyArg_ParseTuple(arguments, "IyIy#y#", &message.level, &message.file, &message.line,
                       &message.logger.data, &logger_size, &message.text.data, &text_size) == 0)
    return NULL;
  message.text.size = (size_t)text_size;
  message.logger.size = (size_t)logger_size;
  lookback_log(&message);
  Py_RETURN_NONE;
}

/* Spans */

struct Span {
  PyVarObject head;
  PyObject* name;
  PyObject* keys;
  const struct Variant* open; /* null outside its block */
  uint64_t id;
  uint32_t number; /* of the scope: the span's own, or that of its present resume */
  PyObject* fields[];
};

static PyObject* make_span(PyObject* name, PyObject* keys, PyObject* const* fields,
                           Py_ssize_t count) {
  struct Span* const span = PyObject_NewVar(struct Span, (PyTypeObject*)span_type, count);
  if (span == NULL) return NULL;
  span->name = Py_NewRef(name);
  span->keys = Py_XNewRef(keys);
  span->open = NULL;
  for (Py_ssize_t at = 0; at < count; ++at) span->fields[at] = Py_NewRef(fields[at]);
  return (PyObject*)span;
}

static void free_span(PyObject* self) {
  struct Span* const span = (struct Span*)self;
  Py_DECREF(span->name);
  Py_XDECREF(span->keys);
  for (Py_ssize_t at = 0; at < Py_SIZE(self); ++at) Py_DECREF(span->fields[at]);
  PyObject_Free(self);
  Py_DECREF(span_type);
}

static PyObject* new_span(PyObject* Py_UNUSED(module), PyObject* const* arguments, Py_ssize_t count,
                          PyObject* keys) {
  const Py_ssize_t fields = check_call("span", arguments, count, keys);
  return fields >= 0 ? make_span(arguments[0], keys, arguments + 1, fields) : NULL;
}

/* Other tasks run on the thread while such code awaits, so its spans can't be the thread's scopes.
 */
static bool is_in_coroutine(void) {
  static struct {
    PyObject* code;
    bool awaits;
  } known[64];
  PyFrameObject* const frame = PyEval_GetFrame();
  if (frame == NULL) return false;
  PyObject* code = (PyObject*)PyFrame_GetCode(frame);
  const size_t slot = (uintptr_t)code / 64 % 64;
  if (known[slot].code != code) {
    PyObject* const flags = PyObject_GetAttrString(code, "co_flags");
    known[slot].awaits = flags != NULL && (PyLong_AsLong(flags) & AWAITING_CODE) != 0;
    Py_XDECREF(flags);
    PyErr_Clear();
    PyObject* const older = known[slot].code;
    known[slot].code = code;
    code = older;
  }
  const bool awaits = known[slot].awaits;
  Py_XDECREF(code);
  return awaits;
}

static PyObject* begin(PyObject* self, uint32_t kind) {
  /* A program's own ids are mostly small, and may be used with the same name. */
  static uint64_t latest_id = (uint64_t)1 << 48;
  struct Span* const span = (struct Span*)self;
  if (span->open != NULL) {
    return PyErr_Format(PyExc_RuntimeError,
                        "the span %R is already open: call lookback.span() for each block",
                        span->name);
  }
  struct Values values;
  if (take_values(span->fields, (size_t)Py_SIZE(self), &values))
    span->open = variant_for(span->name, kind, span->keys, &values);
  if (span->open != NULL && kind == LOOKBACK_KIND_SPAN) {
    lookback_begin_span(span->open->event, values.all + 1, values.count, &span->number);
  } else if (span->open != NULL) {
    span->id = lookback_is_enabled(span->open->event) != 0 ? ++latest_id : 0;
    span->number = 0;
    values.all[0] = (struct lookback_value){&span->id, sizeof span->id};
    if (span->id != 0) lookback_emit(span->open->event, values.all, values.count + 1);
  }
  Py_XDECREF(values.texts);
  return span->open != NULL ? Py_NewRef(self) : NULL;
}

static PyObject* enter(PyObject* self, PyObject* Py_UNUSED(none)) {
  return begin(self, is_in_coroutine() ? LOOKBACK_KIND_BEGIN : LOOKBACK_KIND_SPAN);
}

static PyObject* enter_with_id(PyObject* self, PyObject* Py_UNUSED(none)) {
  return begin(self, LOOKBACK_KIND_BEGIN);
}

static PyObject* leave(PyObject* self, PyObject* const* Py_UNUSED(exception),
                       Py_ssize_t Py_UNUSED(count)) {
  struct Span* const span = (struct Span*)self;
  const struct Variant* const open = span->open;
  span->open = NULL;
  if (open != NULL && open->kind == LOOKBACK_KIND_SPAN) {
    lookback_end_span(open->event, span->number);
  } else if (open != NULL && span->id != 0) {
    lookback_emit(open->end, &(struct lookback_value){&span->id, sizeof span->id}, 1);
  }
  Py_RETURN_NONE;
}

/* Calls a function as a resume of a span that has an id. */
static PyObject* step(PyObject* self, PyObject* const* arguments, Py_ssize_t count) {
  const struct Span* const span = (struct Span*)self;
  if (count != 2 || span->open == NULL || span->open->resume == NULL)
    return PyErr_Format(PyExc_TypeError, "_step() takes a function and its argument");
  struct lookback_event* const resume = span->open->resume;
  uint32_t number = 0;
  if (span->id != 0)
    lookback_begin_span(resume, &(struct lookback_value){&span->id, sizeof span->id}, 1, &number);
  PyObject* const result = PyObject_CallFunctionObjArgs(arguments[0], arguments[1], NULL);
  lookback_end_span(resume, number);
  return result;
}

static PyObject* copy(PyObject* self, PyObject* Py_UNUSED(none)) {
  const struct Span* const span = (struct Span*)self;
  return make_span(span->name, span->keys, span->fields, Py_SIZE(self));
}

static PyObject* call_span(PyObject* self, PyObject* arguments, PyObject* Py_UNUSED(keywords)) {
  PyObject* function = NULL;
  if (PyArg_ParseTuple(arguments, "O:span", &function) == 0) return NULL;
  return PyObject_CallFunctionObjArgs(decorate, self, function, NULL);
}

#define AS_METHOD(function) (PyCFunction)(void (*)(void))(function)

static PyMethodDef span_methods[] = {{"__enter__", enter, METH_NOARGS, NULL},
                                     {"__exit__", AS_METHOD(leave), METH_FASTCALL, NULL},
                                     {"_enter_with_id", enter_with_id, METH_NOARGS, NULL},
                                     {"_step", AS_METHOD(step), METH_FASTCALL, NULL},
                                     {"_copy", copy, METH_NOARGS, NULL},
                                     {NULL, NULL, 0, NULL}};

static PyMethodDef functions[] = {
    {"span", AS_METHOD(new_span), METH_FASTCALL | METH_KEYWORDS,
     "span(name, /, **fields)\n--\n\nTimes a `with` block or, as a decorator, each call."},
    {"event", AS_METHOD(event), METH_FASTCALL | METH_KEYWORDS,
     "event(name, /, **fields)\n--\n\nRecords one moment."},
    {"counter", AS_METHOD(counter), METH_FASTCALL,
     "counter(name, value, /)\n--\n\nRecords a number that changes over time."},
    {"log", log_message, METH_VARARGS, NULL},
    {NULL, NULL, 0, NULL}};

/* NOLINTNEXTLINE(readability-identifier-naming): Python's name */
PyMODINIT_FUNC PyInit__native(void) {
  static PyModuleDef definition = {PyModuleDef_HEAD_INIT, .m_name = "lookback._native",
                                   .m_size = -1, .m_methods = functions};
  PyType_Slot slots[] = {{Py_tp_methods, span_methods},
                         {Py_tp_dealloc, __extension__(void*) free_span},
                         {Py_tp_call, __extension__(void*) call_span},
                         {0, NULL}};
  PyType_Spec type = {"lookback.Span", sizeof(struct Span), sizeof(PyObject*),
                      Py_TPFLAGS_DEFAULT | Py_TPFLAGS_DISALLOW_INSTANTIATION, slots};
  PyObject* const decorators = PyImport_ImportModule("lookback._decorators");
  if (decorators == NULL) return NULL;
  decorate = PyObject_GetAttrString(decorators, "decorate");
  Py_DECREF(decorators);
  variants = PyDict_New();
  overflow_name = PyUnicode_FromString("lookback.too_many_names");
  span_type = PyType_FromSpec(&type);
  PyObject* module = PyErr_Occurred() == NULL ? PyModule_Create(&definition) : NULL;
  if (module != NULL && PyModule_AddObjectRef(module, "Span", span_type) != 0) Py_CLEAR(module);
  return module;
}
