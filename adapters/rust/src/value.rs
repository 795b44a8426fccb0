//! The types that a field can have.

use std::borrow::Cow;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};
use std::time::Duration;

use crate::api::{Bytes, Code};

#[derive(Clone, Copy)]
enum Content<'a> {
    Number([u8; 8], usize),
    Run(&'a [u8]),
    Null,
}

/// One value on its way into a record.
#[derive(Clone, Copy)]
pub struct Recorded<'a> {
    pub(crate) code: Code,
    content: Content<'a>,
}

impl<'a> Recorded<'a> {
    #[inline]
    pub(crate) fn number<const SIZE: usize>(code: Code, bytes: [u8; SIZE]) -> Self {
        let mut all = [0; 8];
        all[..SIZE].copy_from_slice(&bytes);
        let content = Content::Number(all, SIZE);
        Self { code, content }
    }

    #[inline]
    pub(crate) fn run(code: Code, bytes: &'a [u8]) -> Self {
        let content = Content::Run(bytes);
        Self { code, content }
    }

    #[inline]
    pub(crate) fn bytes(&self) -> Bytes<'_> {
        match &self.content {
            Content::Number(bytes, size) => Bytes::of(&bytes[..*size]),
            Content::Run(bytes) => Bytes::of(bytes),
            Content::Null => Bytes::NULL,
        }
    }
}

/// What can be a field. A type of your own returns the result of one of its members.
pub trait Value {
    /// The value as it is stored.
    fn recorded(&self) -> Recorded<'_>;
}

/// What can be the value of a counter.
pub trait Number: Value {}

macro_rules! numbers {
    ($($type:ty: $code:ident),*) => {$(
        impl Value for $type {
            #[inline]
            fn recorded(&self) -> Recorded<'_> {
                Recorded::number(Code::$code, self.to_le_bytes())
            }
        }
        impl Number for $type {}
    )*};
}
numbers!(u8: U8, u16: U16, u32: U32, u64: U64, usize: U64, f32: F32, f64: F64);
numbers!(i8: I8, i16: I16, i32: I32, i64: I64, isize: I64);

macro_rules! values {
    ($([$($generic:tt)*] $type:ty: |$value:ident| $recorded:expr;)*) => {$(
        impl<$($generic)*> Value for $type {
            #[inline]
            fn recorded(&self) -> Recorded<'_> {
                let $value = self;
                $recorded
            }
        }
    )*};
}
values! {
    [] bool: |yes| Recorded::number(Code::Bool, [u8::from(*yes)]);
    [] str: |text| Recorded::run(Code::Text, text.as_bytes());
    [] String: |text| text.as_str().recorded();
    [] Cow<'_, str>: |text| (**text).recorded();
    [] Path: |path| Recorded::run(Code::Text, path.as_os_str().as_bytes());
    [] PathBuf: |path| path.as_path().recorded();
    [] [u8]: |bytes| Recorded::run(Code::Bytes, bytes);
    [] Vec<u8>: |bytes| bytes.as_slice().recorded();
    [const SIZE: usize] [u8; SIZE]: |bytes| bytes.as_slice().recorded();
    [] Duration: |time| {
        let nanoseconds = i64::try_from(time.as_nanos()).unwrap_or(i64::MAX);
        Recorded::number(Code::Duration, nanoseconds.to_le_bytes())
    };
    [T] *const T: |address| Recorded::number(Code::Pointer, (*address as usize).to_le_bytes());
    [T: Value + ?Sized] &T: |value| (**value).recorded();
    [T: Value] Option<T>: |value| {
        let null = Recorded { code: Code::Text, content: Content::Null };
        value.as_ref().map_or(null, Value::recorded)
    };
}

impl Number for Duration {}
impl<T: Number> Number for &T {}
