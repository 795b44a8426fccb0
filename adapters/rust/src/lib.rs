//! Records into Lookback's flight recorder, with macros or as a layer for `tracing`.
//!
//! ```
//! let _job = lookback::span!("job", id = 7, customer = "birch");
//! lookback::event!("cache.miss", key = "users/7");
//! lookback::counter!("queue.depth", 3);
//! ```

mod api;
#[cfg(feature = "tracing")]
mod layer;
mod site;
mod value;

#[cfg(feature = "tracing")]
pub use layer::Layer;
pub use site::Span;
pub use value::{Number, Recorded, Value};

#[doc(hidden)]
pub mod detail {
    pub use crate::api::Kind;
    pub use crate::site::{number, Site};
}

#[doc(hidden)]
#[macro_export]
macro_rules! site {
    ($kind:ident, $name:expr $(, $key:expr)*) => {{
        const _: () = assert!(<[&str]>::len(&[$($key),*]) <= 32, "an event has at most 32 fields");
        static SITE: $crate::detail::Site = $crate::detail::Site::new(
            $crate::detail::Kind::$kind, $name, &[$($key),*], file!(), line!());
        &SITE
    }};
}

/// Begins a span on this thread, which ends when the result is dropped.
///
/// `let _span = lookback::span!("db.commit", txn = id);`
#[macro_export]
macro_rules! span {
    ($name:expr $(, $key:ident = $value:expr)* $(,)?) => {
        $crate::site!(Span, $name $(, stringify!($key))*)
            .begin([$($crate::Value::recorded(&$value)),*])
    };
}

/// Records one moment: `lookback::event!("db.query", rows = rows);`
#[macro_export]
macro_rules! event {
    ($name:expr $(, $key:ident = $value:expr)* $(,)?) => {
        $crate::site!(Event, $name $(, stringify!($key))*)
            .emit([$($crate::Value::recorded(&$value)),*])
    };
}

/// Records a number that changes over time: `lookback::counter!("queue.depth", queue.len());`
#[macro_export]
macro_rules! counter {
    ($name:expr, $value:expr $(,)?) => {
        $crate::site!(Counter, $name, "value").emit([$crate::detail::number(&$value)])
    };
}
