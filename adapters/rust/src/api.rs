//! The functions of `<lookback/api.h>`, behind types that make them safe.

use std::ffi::{c_void, CString};
use std::marker::PhantomData;
use std::mem::size_of;
use std::os::raw::{c_char, c_int};
use std::ptr;

/// `enum lookback_kind`.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
#[repr(u32)]
pub enum Kind {
    Event,
    Counter,
    Log,
    Begin,
    End,
    Span,
}

/// `enum lookback_code`.
#[derive(Clone, Copy, PartialEq, Eq)]
#[repr(u8)]
pub enum Code {
    Bool = 1,
    U8,
    U16,
    U32,
    U64,
    I8,
    I16,
    I32,
    I64,
    F32,
    F64,
    Pointer,
    Duration,
    Text,
    Bytes,
}

/// `struct lookback_value`.
#[derive(Clone, Copy)]
#[repr(C)]
pub struct Bytes<'a> {
    data: *const u8,
    size: usize,
    borrowed: PhantomData<&'a [u8]>,
}

impl<'a> Bytes<'a> {
    pub const NULL: Self = Self {
        data: ptr::null(),
        size: 0,
        borrowed: PhantomData,
    };

    #[inline]
    pub fn of(bytes: &'a [u8]) -> Self {
        Self {
            data: bytes.as_ptr(),
            size: bytes.len(),
            borrowed: PhantomData,
        }
    }
}

// These two begin with their own size, so they may leave out the members that come last.
#[repr(C)]
struct RawField {
    struct_size: usize,
    key: *const c_char,
    code: u32,
    element: u32,
}

#[repr(C)]
struct RawDefinition {
    struct_size: usize,
    name: *const c_char,
    kind: Kind,
    level: u32,
    fields: *const RawField,
    field_count: usize,
    format: *const c_char,
    file: *const c_char,
    line: u32,
}

extern "C" {
    fn lookback_define(definition: *const RawDefinition, event: *mut *mut c_void) -> c_int;
    #[cfg(feature = "tracing")]
    fn lookback_is_enabled(event: *mut c_void) -> c_int;
    fn lookback_emit(event: *mut c_void, values: *const Bytes, count: usize) -> c_int;
    fn lookback_begin_span(
        event: *mut c_void,
        values: *const Bytes,
        count: usize,
        span: *mut u32,
    ) -> c_int;
    fn lookback_end_span(event: *mut c_void, span: u32) -> c_int;
}

pub const INFO: u32 = 2;

pub struct Definition<'a> {
    pub name: &'a str,
    pub kind: Kind,
    pub level: u32,
    pub fields: &'a [(&'a str, Code)],
    pub format: &'a str,
    pub file: &'a str,
    pub line: u32,
}

fn c_text(text: &str) -> CString {
    CString::new(text.replace('\0', "\\0")).unwrap_or_default()
}

/// A `struct lookback_event*`. It is null if there was no memory, and then records nothing.
#[derive(Clone, Copy)]
pub struct Event(*mut c_void);

// SAFETY: an event lasts as long as the process, and any thread may use it.
unsafe impl Send for Event {}
unsafe impl Sync for Event {}

// SAFETY, for each call below: the library checks the event and the sizes of the values, copies what
// it is given, and keeps no pointer.
impl Event {
    pub fn define(definition: &Definition) -> Self {
        let keys: Vec<CString> = definition.fields.iter().map(|f| c_text(f.0)).collect();
        let fields: Vec<RawField> = (keys.iter().zip(definition.fields))
            .map(|(key, (_, code))| RawField {
                struct_size: size_of::<RawField>(),
                key: key.as_ptr(),
                code: *code as u32,
                element: 0,
            })
            .collect();
        let [name, format, file] =
            [definition.name, definition.format, definition.file].map(c_text);
        let raw = RawDefinition {
            struct_size: size_of::<RawDefinition>(),
            name: name.as_ptr(),
            kind: definition.kind,
            level: definition.level,
            fields: fields.as_ptr(),
            field_count: fields.len(),
            format: format.as_ptr(),
            file: file.as_ptr(),
            line: definition.line,
        };
        let mut event = ptr::null_mut();
        unsafe { lookback_define(&raw, &mut event) };
        Self(event)
    }

    #[cfg(feature = "tracing")]
    pub fn is_enabled(self) -> bool {
        unsafe { lookback_is_enabled(self.0) != 0 }
    }

    #[inline]
    pub fn emit(self, values: &[Bytes]) {
        unsafe { lookback_emit(self.0, values.as_ptr(), values.len()) };
    }

    #[inline]
    pub fn begin_span(self, values: &[Bytes]) -> u32 {
        let mut number = 0;
        unsafe { lookback_begin_span(self.0, values.as_ptr(), values.len(), &mut number) };
        number
    }

    #[inline]
    pub fn end_span(self, number: u32) {
        unsafe { lookback_end_span(self.0, number) };
    }
}
