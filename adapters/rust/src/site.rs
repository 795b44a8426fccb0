//! What the macros call.

use std::marker::PhantomData;
use std::ptr;
use std::sync::atomic::{AtomicPtr, Ordering};

use crate::api::{Code, Definition, Event, Kind, INFO};
use crate::value::{Number, Recorded};

/// Up to 32 types in one word.
#[inline]
pub(crate) fn signature(codes: impl Iterator<Item = Code>) -> u128 {
    codes.fold(0, |all, code| all << 4 | code as u128)
}

/// One use of a macro.
///
/// All instances of a generic function share it, and an `Option` changes its type when it is empty.
/// So it has a list, with an event for each combination of types that it has met.
pub struct Site {
    kind: Kind,
    name: &'static str,
    keys: &'static [&'static str],
    file: &'static str,
    line: u32,
    first: AtomicPtr<Variant>,
}

struct Variant {
    signature: u128,
    event: Event,
    next: AtomicPtr<Variant>,
}

#[inline]
fn variant_at(link: &AtomicPtr<Variant>) -> Option<&'static Variant> {
    // SAFETY: a link is null or set once, to a variant that is never freed.
    unsafe { link.load(Ordering::Acquire).as_ref() }
}

impl Site {
    pub const fn new(
        kind: Kind,
        name: &'static str,
        keys: &'static [&'static str],
        file: &'static str,
        line: u32,
    ) -> Self {
        let first = AtomicPtr::new(ptr::null_mut());
        Self {
            kind,
            name,
            keys,
            file,
            line,
            first,
        }
    }

    #[inline]
    pub fn emit<const COUNT: usize>(&self, values: [Recorded; COUNT]) {
        let bytes: [_; COUNT] = std::array::from_fn(|at| values[at].bytes());
        self.event_for(&values).emit(&bytes);
    }

    #[inline]
    pub fn begin<const COUNT: usize>(&self, values: [Recorded; COUNT]) -> Span {
        let bytes: [_; COUNT] = std::array::from_fn(|at| values[at].bytes());
        let event = self.event_for(&values);
        Span {
            event,
            number: event.begin_span(&bytes),
            on_this_thread: PhantomData,
        }
    }

    #[inline]
    fn event_for<const COUNT: usize>(&self, values: &[Recorded; COUNT]) -> Event {
        let codes = values.map(|value| value.code);
        match variant_at(&self.first) {
            Some(first) if first.signature == signature(codes.into_iter()) => first.event,
            _ => self.find_or_define(&{ codes }),
        }
    }

    #[cold]
    fn find_or_define(&self, codes: &[Code]) -> Event {
        let signature = signature(codes.iter().copied());
        let mut link = &self.first;
        while let Some(variant) = variant_at(link) {
            if variant.signature == signature {
                return variant.event;
            }
            link = &variant.next;
        }
        let fields: Vec<_> = (self.keys.iter().copied().zip(codes.iter().copied())).collect();
        let event = Event::define(&Definition {
            name: self.name,
            kind: self.kind,
            level: INFO,
            fields: &fields,
            format: "",
            file: self.file,
            line: self.line,
        });
        let variant = Box::leak(Box::new(Variant {
            signature,
            event,
            next: AtomicPtr::default(),
        }));
        // A thread that loses this race has defined an event twice, which does no harm.
        let _ = link.compare_exchange(
            ptr::null_mut(),
            variant,
            Ordering::Release,
            Ordering::Relaxed,
        );
        event
    }
}

#[inline]
pub fn number<T: Number>(value: &T) -> Recorded<'_> {
    value.recorded()
}

/// An open span of [`span!`](crate::span), which ends when this is dropped.
///
/// It belongs to its thread, so don't hold it across an `.await`. Spans of `tracing` can be.
#[must_use = "the span ends at once unless it is kept: write `let _span = ...`"]
pub struct Span {
    event: Event,
    number: u32,
    on_this_thread: PhantomData<*const ()>,
}

impl Drop for Span {
    #[inline]
    fn drop(&mut self) {
        self.event.end_span(self.number);
    }
}
