//! Records the scenario that its first argument names.

use std::ffi::{c_void, CString};
use std::os::raw::c_char;
use std::time::Duration;

use tracing::Instrument;
use tracing_subscriber::layer::SubscriberExt;

extern "C" {
    fn dlopen(path: *const c_char, flags: i32) -> *mut c_void;
    fn dlsym(library: *mut c_void, name: *const c_char) -> Option<extern "C" fn()>;
}

fn call_native(path: &str) {
    let [path, name] = [path, "native_work"].map(|text| CString::new(text).unwrap());
    unsafe { dlsym(dlopen(path.as_ptr(), 2), name.as_ptr()) }.unwrap()();
}

fn generic<T: lookback::Value>(value: T) {
    lookback::event!("generic", value = value);
}

fn macros(plugin: &str) {
    let _outer = lookback::span!("outer", n = -7_i16, text = format!("a{}", 1), yes = true);
    call_native(plugin);
    generic(1.5);
    generic("text");
    generic(Duration::from_micros(2));
    generic(Some(7_u8));
    generic(None::<u8>);
    generic([1_u8, 2]);
    lookback::counter!("depth", 3_usize);
}

struct Loud;

impl std::fmt::Debug for Loud {
    fn fmt(&self, out: &mut std::fmt::Formatter) -> std::fmt::Result {
        tracing::trace!(inside = true);
        out.write_str("loud")
    }
}

async fn handle(n: u64) {
    tokio::task::yield_now().await;
    tracing::info_span!("parse", n).in_scope(|| {
        std::thread::sleep(Duration::from_millis(if n == 9 { 200 } else { 0 }));
    });
    tokio::task::yield_now().await;
    tracing::Span::current().record("status", 404);
    tracing::Span::current().record("status", 200);
}

fn layer() {
    let subscriber = tracing_subscriber::registry().with(lookback::Layer);
    tracing::subscriber::set_global_default(subscriber).unwrap();
    tracing::warn!(attempt = 2, who = ?Loud, "retry {} of {{}}", 1);
    tracing::trace!(who = ?Loud, "off by default");
    tracing::info!(ready = true);
    let runtime = tokio::runtime::Builder::new_multi_thread().build().unwrap();
    runtime.block_on(async {
        let span = |n| tracing::info_span!("request", n, status = tracing::field::Empty);
        let spawn = |n| tokio::spawn(handle(n).instrument(span(n)));
        for task in (0..8).map(spawn).collect::<Vec<_>>() {
            task.await.unwrap();
        }
        spawn(9).await.unwrap();
    });
}

fn main() {
    match std::env::args().nth(1) {
        Some(plugin) => macros(&plugin),
        None => layer(),
    }
}
