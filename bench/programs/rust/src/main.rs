//! Prints the nanoseconds of a span and of a log, through the tool that its argument names.

use std::fs::File;
use std::time::Instant;

use tracing_subscriber::fmt::format::FmtSpan;
use tracing_subscriber::layer::SubscriberExt;

fn median_cost(calls: u32, call: impl Fn(u64)) -> f64 {
    let batch = || {
        let start = Instant::now();
        (0..u64::from(calls)).for_each(&call);
        start.elapsed().as_secs_f64() * 1e9 / f64::from(calls)
    };
    // The first of them warm up.
    let mut costs: Vec<f64> = (0..80).map(|_| batch()).collect::<Vec<_>>().split_off(20);
    costs.sort_by(f64::total_cmp);
    costs[costs.len() / 2]
}

fn through_tracing(subscriber: impl tracing::Subscriber + Send + Sync) -> [f64; 2] {
    tracing::subscriber::set_global_default(subscriber).unwrap();
    [
        median_cost(5000, |n| {
            drop(tracing::info_span!("bench.span", n).entered())
        }),
        median_cost(5000, |n| tracing::info!(n, "done")),
    ]
}

fn main() {
    let registry = tracing_subscriber::registry();
    let [span, log] = match std::env::args().nth(1).as_deref() {
        Some("macro") => [
            median_cost(50_000, |n| drop(lookback::span!("bench.span", n = n))),
            median_cost(50_000, |n| lookback::event!("bench.event", n = n)),
        ],
        Some("layer") => through_tracing(registry.with(lookback::Layer)),
        Some("file") => through_tracing(
            registry.with(
                tracing_subscriber::fmt::layer()
                    .with_span_events(FmtSpan::CLOSE)
                    .with_writer(File::create("trace").unwrap()),
            ),
        ),
        _ => through_tracing(registry),
    };
    println!("{span} {log}");
}
