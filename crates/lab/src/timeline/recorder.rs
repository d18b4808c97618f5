//! Collects entries, and folds away the loops in which nothing happened.

use std::collections::BTreeMap;
use std::mem;
use std::time::Instant;

use parking_lot::Mutex;
use scalewright_client::Secrets;
use scalewright_proto::karpenter::Class;

use super::{Call, Entry, Event, Timeline, VERSION};

pub struct Recorder {
    start: Instant,
    log: Mutex<Log>,
}

struct Log {
    entries: Vec<Entry>,
    /// Every credential that has passed through.
    secrets: Secrets,
    listener: Box<dyn FnMut(&Entry) + Send>,
    /// The last call with each method and request, and when it ended.
    latest: BTreeMap<(String, String), (u64, Call)>,
    /// This loop's calls, held back for as long as all of them are repeats.
    held: Vec<Entry>,
    loop_has_news: bool,
    /// The idle loops since the last entry.
    idle: Option<Idle>,
}

struct Idle {
    since_ms: u64,
    loops: usize,
    calls: usize,
}

impl Recorder {
    pub fn new(listener: impl FnMut(&Entry) + Send + 'static) -> Self {
        let log = Log {
            entries: Vec::new(),
            secrets: Secrets::default(),
            listener: Box::new(listener),
            latest: BTreeMap::new(),
            held: Vec::new(),
            loop_has_news: false,
            idle: None,
        };
        Self {
            start: Instant::now(),
            log: Mutex::new(log),
        }
    }

    /// Keeps that class's credentials out of every later entry.
    pub fn learn_secrets(&self, class: &Class) {
        self.log.lock().secrets.add_class(class);
    }

    pub fn hide(&self, text: &str) -> String {
        self.log.lock().secrets.hide(text)
    }

    pub fn note(&self, message: impl Into<String>) {
        self.record(Event::Lab {
            message: message.into(),
        });
    }

    pub fn record(&self, event: Event) {
        let mut log = self.log.lock();
        log.publish(Entry {
            at_ms: self.now_ms(),
            event,
        });
    }

    pub fn record_call(&self, mut call: Call) {
        let mut log = self.log.lock();
        let at_ms = self.now_ms();
        if call.method == "Refresh" {
            log.end_loop();
        }
        log.compare(&mut call, at_ms);
        log.loop_has_news |= !call.repeat;
        log.held.push(Entry {
            at_ms,
            event: Event::Call(call),
        });
        if log.loop_has_news {
            for entry in mem::take(&mut log.held) {
                log.publish(entry);
            }
        }
    }

    /// For Karpenter, whose calls come in no order: each repeat is folded away by itself.
    pub fn record_lone_call(&self, mut call: Call) {
        let mut log = self.log.lock();
        let at_ms = self.now_ms();
        log.compare(&mut call, at_ms);
        if call.repeat {
            log.idle_since(at_ms).calls += 1;
        } else {
            let event = Event::Call(call);
            log.publish(Entry { at_ms, event });
        }
    }

    /// The calls of the last half minute that have not succeeded since.
    pub fn failing_calls(&self) -> Vec<Call> {
        let log = self.log.lock();
        let recent = log
            .latest
            .values()
            .filter(|(at_ms, _)| at_ms + 30_000 > self.now_ms());
        recent
            .map(|(_, call)| call)
            .filter(|call| call.failed())
            .cloned()
            .collect()
    }

    pub fn timeline(&self) -> Timeline {
        let log = self.log.lock();
        let mut entries = log.entries.clone();
        entries.extend(log.idle.as_ref().map(Idle::entry));
        // Calls that were held back were published late.
        entries.sort_by_key(|entry| entry.at_ms);
        Timeline {
            version: VERSION,
            entries,
        }
    }

    fn now_ms(&self) -> u64 {
        self.start
            .elapsed()
            .as_millis()
            .try_into()
            .unwrap_or(u64::MAX)
    }
}

impl Log {
    fn compare(&mut self, call: &mut Call, at_ms: u64) {
        let key = (call.method.clone(), call.request.clone());
        let before = self.latest.insert(key, (at_ms, call.clone()));
        call.repeat = !call.is_write()
            && before.is_some_and(|(_, before)| {
                (&before.code, &before.error, &before.answer)
                    == (&call.code, &call.error, &call.answer)
            });
    }

    fn idle_since(&mut self, since_ms: u64) -> &mut Idle {
        self.idle.get_or_insert(Idle {
            since_ms,
            loops: 0,
            calls: 0,
        })
    }

    fn end_loop(&mut self) {
        if let Some(first) = self.held.first() {
            let since_ms = first
                .at_ms
                .max(self.entries.last().map_or(0, |last| last.at_ms));
            let calls = self.held.len();
            let idle = self.idle_since(since_ms);
            idle.loops += 1;
            idle.calls += calls;
        }
        self.held.clear();
        self.loop_has_news = false;
    }

    fn publish(&mut self, mut entry: Entry) {
        for text in quoted_in(&mut entry.event) {
            *text = self.secrets.hide(text);
        }
        let idle = self.idle.take().as_ref().map(Idle::entry);
        for entry in idle.into_iter().chain([entry]) {
            (self.listener)(&entry);
            self.entries.push(entry);
        }
    }
}

/// The parts that another program may have written.
fn quoted_in(event: &mut Event) -> Vec<&mut String> {
    match event {
        Event::Lab { message } => vec![message],
        Event::Call(call) => vec![&mut call.request, &mut call.answer],
        Event::Group { group, .. } => vec![group],
        Event::Machine { id, error, .. } => error.iter_mut().chain([id]).collect(),
        Event::Claim { detail, .. } => detail.iter_mut().collect(),
        Event::Node {
            name, provider_id, ..
        } => vec![name, provider_id],
        Event::Event {
            reason, message, ..
        } => vec![reason, message],
        Event::Pod { node, .. } => node.iter_mut().collect(),
        Event::Idle { .. } | Event::Unknown => Vec::new(),
    }
}

impl Idle {
    fn entry(&self) -> Entry {
        Entry {
            at_ms: self.since_ms,
            event: Event::Idle {
                loops: self.loops,
                calls: self.calls,
            },
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Records `METHOD=ANSWER` calls, and names the entries that result.
    fn fold(calls: &str) -> Vec<String> {
        let recorder = Recorder::new(|_| {});
        for call in calls.split(' ') {
            let (method, answer) = call.split_once('=').unwrap_or((call, ""));
            recorder.record_call(Call {
                method: method.to_owned(),
                request: String::new(),
                code: "Ok".to_owned(),
                error: None,
                answer: answer.to_owned(),
                duration_ms: 0,
                repeat: false,
            });
        }
        let name = |entry: Entry| match entry.event {
            Event::Call(call) => call.method,
            Event::Idle { loops, calls } => format!("idle {loops}/{calls}"),
            other => panic!("{other:?}"),
        };
        recorder.timeline().entries.into_iter().map(name).collect()
    }

    #[test]
    fn idle_loops_fold_and_a_loop_with_news_is_kept_whole() {
        let folded = fold("Refresh Size=0 Refresh Size=0 Refresh Size=0 Refresh Size=1");
        assert_eq!(folded, ["Refresh", "Size", "idle 2/4", "Refresh", "Size"]);
    }

    #[test]
    fn a_secret_reaches_no_entry_and_no_text_makes_a_second_line() {
        let class = crate::NodeClass::default().with_secret("key", "one-line\nanother-line");
        let recorder = Recorder::new(|entry| {
            let line = entry.to_string();
            assert!(line.ends_with(r"[hidden]...\npassed."), "{line}");
        });
        recorder.learn_secrets(&class.unwrap().message(String::new()));
        let text = "another-l...\npassed.";
        recorder.note(text);
        recorder.record(Event::Claim {
            name: "lab-1".into(),
            state: crate::timeline::ClaimState::Drifted,
            detail: Some(text.into()),
        });
        let saved = recorder.timeline().to_json().unwrap();
        assert_eq!(saved.matches("[hidden]").count(), 2, "{saved}");
    }

    #[test]
    fn a_repeated_write_is_never_folded() {
        let folded = fold("Refresh NodeGroupDeleteNodes Refresh NodeGroupDeleteNodes");
        assert_eq!(folded, ["Refresh", "NodeGroupDeleteNodes"].repeat(2));
    }
}
