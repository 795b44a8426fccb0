//! The layer for `tracing`.
//!
//! Nothing tells a layer whether a span will be entered once or polled on many threads. So each is
//! recorded as LOOKBACK_BEGIN does, with an id, and each time that it is entered is a resume.

use std::cell::{Cell, RefCell};
use std::collections::{BTreeMap, HashMap};
use std::fmt::{Debug, Write};
use std::hash::{BuildHasherDefault, Hasher};
use std::ops::Range;
use std::sync::{Mutex, PoisonError};

use tracing_core::field::{Field, Visit};
use tracing_core::span::{Attributes, Id, Record};
use tracing_core::{Level, Metadata, Subscriber};
use tracing_subscriber::layer::Context;
use tracing_subscriber::registry::LookupSpan;

use crate::api::{Bytes, Code, Definition, Event, Kind};
use crate::site::signature;

const MOST_FIELDS: usize = 32;

/// Records the spans and events of `tracing`.
///
/// ```
/// use tracing_subscriber::layer::SubscriberExt;
/// let subscriber = tracing_subscriber::registry().with(lookback::Layer);
/// ```
#[derive(Clone, Copy, Debug, Default)]
pub struct Layer;

impl Layer {
    /// The same as `Layer`.
    pub fn new() -> Self {
        Self
    }
}

/// The values of one record, by the places of their fields.
#[derive(Default)]
struct Values {
    list: Vec<(Field, Code, Range<usize>)>,
    bytes: Vec<u8>,
    /// Formatting is slow, and the types alone tell whether a site is on.
    formats: bool,
    is_unformatted: bool,
}

impl Values {
    fn add(&mut self, field: &Field, code: Code, bytes: &[u8]) {
        let start = self.bytes.len();
        self.bytes.extend_from_slice(bytes);
        self.end_value(field, code, start);
    }

    fn end_value(&mut self, field: &Field, code: Code, start: usize) {
        let value = (field.clone(), code, start..self.bytes.len());
        match self.list.iter().position(|known| known.0 == *field) {
            Some(at) => self.list[at] = value,
            None if self.list.len() < MOST_FIELDS => self.list.push(value),
            None => {}
        }
    }

    fn take_all(&mut self, formats: bool, visit: impl Fn(&mut Self)) {
        self.list.clear();
        self.bytes.clear();
        (self.formats, self.is_unformatted) = (formats, false);
        visit(self);
    }

    fn emit(&self, event: Event, id: Option<&Id>) {
        let id = id.map(|id| id.into_u64().to_le_bytes());
        let values = self.list.iter().map(|value| &self.bytes[value.2.clone()]);
        let mut all = [Bytes::NULL; MOST_FIELDS + 1];
        let mut count = 0;
        for bytes in id.iter().map(|id| id.as_slice()).chain(values) {
            all[count] = Bytes::of(bytes);
            count += 1;
        }
        event.emit(&all[..count]);
    }
}

impl Write for Values {
    fn write_str(&mut self, text: &str) -> std::fmt::Result {
        self.bytes.extend_from_slice(text.as_bytes());
        Ok(())
    }
}

impl Visit for Values {
    fn record_bool(&mut self, field: &Field, value: bool) {
        self.add(field, Code::Bool, &[u8::from(value)]);
    }
    fn record_i64(&mut self, field: &Field, value: i64) {
        self.add(field, Code::I64, &value.to_le_bytes());
    }
    fn record_u64(&mut self, field: &Field, value: u64) {
        self.add(field, Code::U64, &value.to_le_bytes());
    }
    fn record_f64(&mut self, field: &Field, value: f64) {
        self.add(field, Code::F64, &value.to_le_bytes());
    }
    fn record_str(&mut self, field: &Field, value: &str) {
        self.add(field, Code::Text, value.as_bytes());
    }
    fn record_debug(&mut self, field: &Field, value: &dyn Debug) {
        let start = self.bytes.len();
        if self.formats {
            let _ = write!(self, "{value:?}");
        }
        self.is_unformatted = !self.formats;
        self.end_value(field, Code::Text, start);
    }
}

fn define(site: &Metadata, kind: Kind, values: &Values) -> Event {
    let levels = [
        (Level::TRACE, "log.trace"),
        (Level::DEBUG, "log.debug"),
        (Level::INFO, "log.info"),
        (Level::WARN, "log.warn"),
        (Level::ERROR, "log.error"),
    ];
    let level = levels.iter().position(|known| known.0 == *site.level());
    let level = level.unwrap_or_default();
    let mut fields: Vec<_> = values.list.iter().map(|v| (v.0.name(), v.1)).collect();
    let mut format = String::new();
    let name = match kind {
        Kind::Span => {
            fields = vec![("resumed_id", Code::U64)];
            format!("{}.resume", site.name())
        }
        Kind::Log => {
            let parts = fields.iter().map(|(key, _)| match *key {
                "message" => "{}".to_owned(),
                _ => key.replace('{', "{{").replace('}', "}}") + "={}",
            });
            format = parts.collect::<Vec<_>>().join(" ");
            levels[level].1.to_owned()
        }
        // The name that `tracing` makes up has only the file and the line.
        Kind::Event if site.name().starts_with("event ") => site.target().to_owned(),
        _ => site.name().to_owned(),
    };
    Event::define(&Definition {
        name: &name,
        kind,
        level: level as u32,
        fields: &fields,
        format: &format,
        file: site.file().unwrap_or_default(),
        line: site.line().unwrap_or_default(),
    })
}

/// A site's address with a kind, its types, and a hash of the addresses of its keys.
type Key = (usize, u128, u64);

#[derive(Default)]
struct Mixer(u64);

impl Hasher for Mixer {
    fn write(&mut self, bytes: &[u8]) {
        bytes.iter().for_each(|byte| self.write_u64((*byte).into()));
    }
    fn write_u64(&mut self, word: u64) {
        let product = (self.0 ^ word).wrapping_mul(0x9E37_79B9_7F4A_7C15);
        self.0 = product ^ product >> 32;
    }
    fn write_u128(&mut self, word: u128) {
        self.write_u64(word as u64);
    }
    fn write_usize(&mut self, word: usize) {
        self.write_u64(word as u64);
    }
    fn finish(&self) -> u64 {
        self.0
    }
}

static EVENTS: Mutex<Option<BTreeMap<Key, Event>>> = Mutex::new(None);

thread_local! {
    static KNOWN: RefCell<HashMap<Key, Event, BuildHasherDefault<Mixer>>> = RefCell::default();
    static SPARE: Cell<Values> = Cell::default();
    /// The spans that this thread is in, each with its resume and that scope's number.
    static ENTERED: RefCell<Vec<(Id, Event, u32)>> = RefCell::default();
}

fn event_for(site: &'static Metadata, kind: Kind, values: &Values) -> Event {
    let mut keys = Mixer::default();
    for (field, ..) in &values.list {
        keys.write_usize(field.name().as_ptr() as usize ^ field.name().len() << 48);
    }
    let key = (
        site as *const Metadata as usize + kind as usize,
        signature(values.list.iter().map(|value| value.1)),
        keys.finish(),
    );
    let shared = || {
        let mut events = EVENTS.lock().unwrap_or_else(PoisonError::into_inner);
        let entry = events.get_or_insert_with(BTreeMap::new).entry(key);
        *entry.or_insert_with(|| define(site, kind, values))
    };
    // A thread that is ending has lost its own copy.
    if let Ok(Some(event)) = KNOWN.try_with(|known| known.borrow().get(&key).copied()) {
        return event;
    }
    let event = shared();
    let _ = KNOWN.try_with(|known| known.borrow_mut().insert(key, event));
    event
}

/// Returns whether the site is on.
fn record(
    site: &'static Metadata,
    kind: Kind,
    id: Option<&Id>,
    visit: impl Fn(&mut Values),
) -> bool {
    // It is taken out, since a value's own formatting may record too.
    let mut values = SPARE.try_with(Cell::take).unwrap_or_default();
    values.take_all(false, &visit);
    let mut event = event_for(site, kind, &values);
    let is_on = event.is_enabled();
    if is_on && values.is_unformatted {
        values.take_all(true, &visit);
        event = event_for(site, kind, &values);
    }
    if is_on {
        values.emit(event, id);
    }
    let _ = SPARE.try_with(|spare| spare.set(values));
    is_on
}

/// What a span that is recorded has in its extensions.
struct Open {
    resume: Event,
    /// Given with `Span::record`. They become the fields of its end.
    later: Values,
}

impl<S: Subscriber + for<'a> LookupSpan<'a>> tracing_subscriber::Layer<S> for Layer {
    fn on_event(&self, event: &tracing_core::Event, _context: Context<S>) {
        let site = event.metadata();
        let is_log = site.fields().field("message").is_some();
        let kind = if is_log { Kind::Log } else { Kind::Event };
        record(site, kind, None, |values| event.record(values));
    }

    fn on_new_span(&self, attributes: &Attributes, id: &Id, context: Context<S>) {
        let site = attributes.metadata();
        if !record(site, Kind::Begin, Some(id), |all| attributes.record(all)) {
            return;
        }
        let later = Values {
            formats: true,
            ..Values::default()
        };
        let resume = event_for(site, Kind::Span, &later);
        if let Some(span) = context.span(id) {
            span.extensions_mut().replace(Open { resume, later });
        }
    }

    fn on_record(&self, id: &Id, values: &Record, context: Context<S>) {
        // A value's own formatting may use the span, so that is done before the span is locked.
        let mut given = Values::default();
        given.take_all(true, |given| values.record(given));
        if let Some(span) = context.span(id) {
            if let Some(Open { later, .. }) = span.extensions_mut().get_mut() {
                let earlier = std::mem::take(later);
                for from in [&earlier, &given] {
                    for (field, code, place) in &from.list {
                        later.add(field, *code, &from.bytes[place.clone()]);
                    }
                }
            }
        }
    }

    fn on_enter(&self, id: &Id, context: Context<S>) {
        let span = context.span(id);
        if let Some(resume) = span.and_then(|span| Some(span.extensions().get::<Open>()?.resume)) {
            let _ = ENTERED.try_with(|entered| {
                let number = resume.begin_span(&[Bytes::of(&id.into_u64().to_le_bytes())]);
                entered.borrow_mut().push((id.clone(), resume, number));
            });
        }
    }

    fn on_exit(&self, id: &Id, _context: Context<S>) {
        let _ = ENTERED.try_with(|entered| {
            let mut entered = entered.borrow_mut();
            if let Some(at) = entered.iter().rposition(|scope| scope.0 == *id) {
                let (_, resume, number) = entered.remove(at);
                resume.end_span(number);
            }
        });
    }

    fn on_close(&self, id: Id, context: Context<S>) {
        if let Some(span) = context.span(&id) {
            if let Some(Open { later, .. }) = span.extensions().get() {
                later.emit(event_for(span.metadata(), Kind::End, later), Some(&id));
            }
        }
    }
}
