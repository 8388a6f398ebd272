//! Decision logs: text on standard error, and JSON lines in a file.

use std::collections::HashMap;
use std::fs::File;
use std::io::{self, BufReader, BufWriter, Read, Write};
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex};

use serde_json::{Map, Value};
use tracing::field::{Field, Visit};
use tracing::span::{Attributes, Id};
use tracing::{Event, Level, Subscriber};
use tracing_subscriber::filter::Targets;
use tracing_subscriber::layer::{Context, Layer, SubscriberExt};
use tracing_subscriber::registry::LookupSpan;

use crate::failure::{Failure, Result};
use crate::output;
use crate::table::printable;

/// The module whose events list each function's instructions before it is scheduled.
const LISTING_TARGET: &str = "wavesched::mir_text";
/// The fields that it gives for each.
const LISTED: [&str; 2] = ["line", "text"];

/// The log file, if one was asked for.
pub struct Log(Option<(PathBuf, Arc<Mutex<LogFile>>)>);

struct LogFile {
    out: BufWriter<File>,
    /// The first failure to write. Events have nobody to return it to.
    status: io::Result<()>,
}

/// Starts the logs that `-v`, `RUST_LOG` and `--log` ask for. With none, it installs nothing.
pub fn start(verbose: u8, path: Option<&Path>) -> Result<Log> {
    let shown = match (verbose, std::env::var("RUST_LOG")) {
        (0, Ok(filter)) if !filter.is_empty() => match filter.parse() {
            Ok(targets) => Some(targets),
            // It may be meant for another program.
            Err(error) => {
                output::warn(format_args!("RUST_LOG is ignored: {error}"))?;
                None
            }
        },
        (0, _) => None,
        (1, _) => Some(Targets::new().with_default(Level::DEBUG)),
        _ => Some(Targets::new().with_default(Level::TRACE)),
    };
    let log =
        Log(path.map(|path| LogFile::create(path).map(|file| (path.into(), file))).transpose()?);
    if shown.is_some() || log.0.is_some() {
        let decisions = Decisions { shown, file: log.0.as_ref().map(|(_, file)| file.clone()) };
        tracing::subscriber::set_global_default(tracing_subscriber::registry().with(decisions))?;
    }
    Ok(log)
}

impl LogFile {
    fn create(path: &Path) -> Result<Arc<Mutex<Self>>> {
        // Taken for a switch, `--log *.mir` would overwrite the first kernel.
        let first_byte =
            || File::open(path).ok().and_then(|file| BufReader::new(file).bytes().next()?.ok());
        if path.is_file() && first_byte().is_some_and(|byte| byte != b'{') {
            return Err(Failure::new("the file exists and is not a log")
                .in_file(path.display())
                .help(
                    "`--log` takes the name of the file to write, as in `--log decisions.jsonl`",
                ));
        }
        let file = File::create(path).map_err(|error| Failure::io("write", path.display(), &error));
        Ok(Arc::new(Mutex::new(Self { out: BufWriter::new(file?), status: Ok(()) })))
    }
}

impl Log {
    /// Completes the log file, and says if any of it was lost.
    pub fn finish(self) -> Result {
        let Some((path, file)) = self.0 else { return Ok(()) };
        let mut file = file.lock().expect("no writer panics");
        let status = std::mem::replace(&mut file.status, Ok(())).and_then(|()| file.out.flush());
        status.map_err(|error| Failure::io("write", path.display(), &error))
    }
}

/// Gives each event the fields of the spans around it, and the text of the instruction it names.
struct Decisions {
    shown: Option<Targets>,
    file: Option<Arc<Mutex<LogFile>>>,
}

/// The line and text of each instruction of a function, by index.
#[derive(Default)]
struct Listing(HashMap<u64, [Value; 2]>);

impl<S: Subscriber + for<'a> LookupSpan<'a>> Layer<S> for Decisions {
    fn enabled(&self, metadata: &tracing::Metadata<'_>, _: Context<'_, S>) -> bool {
        // Spans and the listing give context to whatever is shown.
        let context = metadata.is_span() || metadata.target() == LISTING_TARGET;
        context || self.file.is_some() || self.shows(metadata)
    }

    fn on_new_span(&self, attributes: &Attributes<'_>, id: &Id, context: Context<'_, S>) {
        let mut fields = Fields::default();
        attributes.record(&mut fields);
        if let Some(span) = context.span(id) {
            span.extensions_mut().insert(fields);
            span.extensions_mut().insert(Listing::default());
        }
    }

    fn on_event(&self, event: &Event<'_>, context: Context<'_, S>) {
        let mut own = Fields::default();
        event.record(&mut own);
        let inst = own.0.get("inst").and_then(Value::as_u64);
        let listed = inst.filter(|_| event.metadata().target() == LISTING_TARGET);
        if let (Some(inst), Some(span)) = (listed, context.event_span(event))
            && let Some(listing) = span.extensions_mut().get_mut::<Listing>()
        {
            listing.0.insert(inst, LISTED.map(|key| own.0.remove(key).unwrap_or_default()));
        }
        let mut record = Map::new();
        for span in context.event_scope(event).into_iter().flat_map(|scope| scope.from_root()) {
            let extensions = span.extensions();
            record.extend(extensions.get::<Fields>().into_iter().flat_map(|span| span.0.clone()));
            let listing = extensions.get::<Listing>();
            if let Some(entry) = listing.zip(inst).and_then(|(listing, inst)| listing.0.get(&inst))
            {
                own.0.extend(LISTED.map(String::from).into_iter().zip(entry.clone()));
            }
        }
        record.extend(own.0);
        if listed.is_none() && self.shows(event.metadata()) {
            show(&record);
        }
        if let Some(file) = &self.file {
            record.insert("level".into(), event.metadata().level().as_str().into());
            let line = format!("{}\n", Value::Object(record));
            let mut file = file.lock().expect("no writer panics");
            if file.status.is_ok() {
                file.status = file.out.write_all(line.as_bytes());
            }
        }
    }
}

impl Decisions {
    fn shows(&self, metadata: &tracing::Metadata<'_>) -> bool {
        let passes = |shown: &Targets| shown.would_enable(metadata.target(), metadata.level());
        self.shown.as_ref().is_some_and(passes)
    }
}

fn show(record: &Map<String, Value>) {
    let words = record.iter().map(|(key, value)| match value {
        Value::String(message) if key == "message" => format!("{message}:"),
        _ => format!("{key}={value}"),
    });
    let line = format!("{}\n", printable(&words.collect::<Vec<_>>().join(" ")));
    // A reader that has left must not stop the work.
    let _ = io::stderr().write_all(line.as_bytes());
}

#[derive(Default)]
struct Fields(Map<String, Value>);

impl Fields {
    fn put(&mut self, field: &Field, value: impl Into<Value>) {
        self.0.insert(field.name().to_owned(), value.into());
    }
}

impl Visit for Fields {
    fn record_debug(&mut self, field: &Field, value: &dyn std::fmt::Debug) {
        self.put(field, format!("{value:?}"));
    }

    fn record_str(&mut self, field: &Field, value: &str) {
        self.put(field, value);
    }

    fn record_bool(&mut self, field: &Field, value: bool) {
        self.put(field, value);
    }

    fn record_i64(&mut self, field: &Field, value: i64) {
        self.put(field, value);
    }

    fn record_u64(&mut self, field: &Field, value: u64) {
        self.put(field, value);
    }

    fn record_f64(&mut self, field: &Field, value: f64) {
        self.put(field, value);
    }
}
