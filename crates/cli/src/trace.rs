//! Timings as a Chrome trace, which Perfetto and `chrome://tracing` open.

use serde_json::json;
use std::time::Duration;

/// The stages end to end, under one event that spans them all.
pub fn chrome(timings: &[(&str, Duration)]) -> String {
    let event = |name: &str, start: u128, length: u128| json!({"name": name, "ph": "X", "ts": start, "dur": length, "pid": 1, "tid": 1});
    let (mut events, mut now) = (Vec::new(), 0);
    for (name, time) in timings {
        events.push(event(name, now, time.as_micros()));
        now += time.as_micros();
    }
    events.insert(0, event("convert", 0, now));
    format!("{}\n", json!({"displayTimeUnit": "ms", "traceEvents": events}))
}
