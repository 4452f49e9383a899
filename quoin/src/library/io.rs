//! The standard streams and files: how each is opened. `streams` reads and writes them.

use std::fs::{self, OpenOptions};
use std::io::{self, ErrorKind};
use std::path::PathBuf;

use jiff::Timestamp;
use shared_runtime::code::Symbol;
use shared_runtime::heap::Value;
use shared_runtime::io::files::{self, path_from_text, path_to_text};
use shared_runtime::io::{Stream, blocking, output};
use shared_runtime::library::text;
use shared_runtime::task::{OnCancel, Wait};
use shared_runtime::vm::{Flow, Native, Outcome, Vm};
use shared_runtime::{documented, symbol};

use super::errors::{raise_with, record};
use super::typed::Answer;
use super::{Arguments, id, printing, streams};

pub static FILE_CLASS_METHODS: &[Native] = &documented![
    /// `path` A ByteStream that writes to a new or emptied file.
    Native::new("create:", 2, create_file),
    /// `path` A ByteStream that writes at the end of a file, making it if need be.
    Native::new("append:", 2, |vm, args| {
        open(vm, args, OpenOptions::new().append(true).create(true), streams::wrap_for_writing)
    }),
    /// `path` Whether anything is at the path.
    Native::new("exists?:", 2, |vm, args| {
        on_path(vm, args, |path| Ok(path.exists()), |_, exists| exists.into())
    }),
    /// `path` Removes a file.
    Native::new("delete:", 2, |vm, args| change(vm, args, files::remove_file)),
    /// `from to` Moves a file.
    Native::new("rename:to:", 3, rename),
    /// `path` Describes a file that exists. Ask the result for a stream to read it.
    Native::new("open:", 2, describe_file),
];
pub static FOLDER_CLASS_METHODS: &[Native] = &documented![
    /// `path` Makes a folder, and any that lead to it.
    Native::new("create:", 2, |vm, args| change(vm, args, fs::create_dir_all)),
    /// `path` Removes an empty folder.
    Native::new("delete:", 2, |vm, args| change(vm, args, files::remove_folder)),
];
pub static PRIMITIVES: &[Native] = &[
    Native::new("writeLine:", 1, |vm, args| {
        print(printing::text_of(vm, args[0]) + "\n", output::print)
    }),
    Native::new("writeOut:", 1, |vm, args| {
        print(printing::text_of(vm, args[0]), output::print)
    }),
    Native::new("writeError:", 1, |vm, args| {
        print(printing::text_of(vm, args[0]), output::print_error)
    }),
    Native::new("standardInput", 0, standard_input),
    Native::new("for:read:", 2, |vm, args| {
        open(vm, args, OpenOptions::new().read(true), |vm, stream, _| {
            streams::wrap(vm, id::BYTE_STREAM, stream)
        })
    }),
    Native::new("for:entry:", 2, describe_entry),
    Native::new("for:list:", 2, |vm, args| {
        on_path(vm, args, list_folder, |vm, names| texts(vm, &names))
    }),
];

fn print(text: String, write: fn(String)) -> Outcome {
    write(text);
    Ok(Value::NIL)
}

fn texts(vm: &mut Vm, texts: &[String]) -> Value {
    text::list(vm, texts.iter().map(String::as_str))
}

pub fn handle(vm: &mut Vm, name: &str) -> Value {
    let name = vm.string(name);
    record(vm, id::HANDLE, &[(symbol!("name"), name)])
}

/// An `IoError`, whose `kind` is a symbol such as `#notFound`.
pub fn failure(vm: &mut Vm, subject: &str, error: &io::Error) -> Flow {
    let kind = match error.kind() {
        ErrorKind::NotConnected => "closed".to_owned(),
        kind => format!("{kind:?}"),
    };
    let kind = Value::symbol(Symbol::new(&(kind[..1].to_lowercase() + &kind[1..])));
    raise_with(
        vm,
        id::IO_ERROR,
        &format!("{subject}: {error}"),
        &[(symbol!("kind"), kind)],
    )
}

/// Parks the task for some I/O. `subject` names it in an error.
pub fn wait<T>(
    vm: &mut Vm,
    subject: impl AsRef<str> + Send + 'static,
    work: impl Future<Output = io::Result<T>> + Send + 'static,
    then: impl FnOnce(&mut Vm, T) -> Outcome + Send + 'static,
) -> Outcome {
    vm.wait(Wait::default(), work, move |vm, result, _| match result {
        Ok(done) => then(vm, done),
        Err(error) => Err(failure(vm, subject.as_ref(), &error)),
    })
}

/// A call on the file system, for the path in the first argument after the receiver.
fn on_path<T: Send + 'static>(
    vm: &mut Vm,
    args: &[Value],
    call: impl FnOnce(PathBuf) -> io::Result<T> + Send + 'static,
    then: impl FnOnce(&mut Vm, T) -> Value + Send + 'static,
) -> Outcome {
    let path = args.text(vm, 1)?.to_owned();
    wait(
        vm,
        path.clone(),
        blocking(move || call(path_from_text(&path))),
        |vm, done| Ok(then(vm, done)),
    )
}

/// Like `on_path`, for a change that cannot be taken back. Once it has begun, a cancellation waits for it.
fn change(
    vm: &mut Vm,
    args: &[Value],
    call: impl FnOnce(PathBuf) -> io::Result<()> + Send + 'static,
) -> Outcome {
    let subject = args.text(vm, 1)?.to_owned();
    let path = path_from_text(&subject);
    let how = Wait {
        on_cancel: OnCancel::Finish,
        ..Wait::default()
    };
    vm.wait(how, blocking(move || call(path)), move |vm, result, _| {
        result.map_err(|error| failure(vm, &subject, &error))?;
        Ok(Value::NIL)
    })
}

fn create_file(vm: &mut Vm, args: &[Value]) -> Outcome {
    let path = args.text(vm, 1)?.to_owned();
    let mut options = OpenOptions::new();
    options.write(true).create(true);
    let opening = Stream::open(path_from_text(&path), options);
    wait(vm, path.clone(), opening, move |vm, stream| {
        stream
            .truncate()
            .map_err(|error| failure(vm, &path, &error))?;
        Ok(streams::wrap_for_writing(vm, stream, &path))
    })
}

fn rename(vm: &mut Vm, args: &[Value]) -> Outcome {
    let to = path_from_text(args.text(vm, 2)?);
    super::buffered::try_flush_all();
    change(vm, args, move |from| files::move_path(&from, &to))
}

fn list_folder(path: PathBuf) -> io::Result<Vec<String>> {
    let mut paths = fs::read_dir(path)?
        .map(|entry| Ok(path_to_text(entry?.path())))
        .collect::<io::Result<Vec<_>>>()?;
    paths.sort();
    Ok(paths)
}

fn describe_file(vm: &mut Vm, args: &[Value]) -> Outcome {
    describe(vm, args, fs::metadata)
}

/// A folder may hold a link to nothing, which is then described itself.
fn describe_entry(vm: &mut Vm, args: &[Value]) -> Outcome {
    describe(vm, args, |path| {
        fs::metadata(&path).or_else(|_| fs::symlink_metadata(&path))
    })
}

/// An `[IO]File`, with the facts that `inspect` finds.
fn describe(
    vm: &mut Vm,
    args: &[Value],
    inspect: fn(PathBuf) -> io::Result<fs::Metadata>,
) -> Outcome {
    let path = args.text(vm, 1)?.to_owned();
    on_path(vm, args, inspect, move |vm, facts| {
        let modified = facts.modified().ok();
        let modified = modified.and_then(|time| Timestamp::try_from(time).ok());
        let fields = [
            (symbol!("path"), vm.string(&path)),
            (symbol!("size"), vm.integer(facts.len())),
            (symbol!("file?"), facts.is_file().into()),
            (symbol!("modified"), modified.answer(vm).unwrap_or_default()),
        ];
        record(vm, id::FILE, &fields)
    })
}

fn open(
    vm: &mut Vm,
    args: &[Value],
    options: &OpenOptions,
    wrap: fn(&mut Vm, Stream, &str) -> Value,
) -> Outcome {
    let path = args.text(vm, 1)?.to_owned();
    wait(
        vm,
        path.clone(),
        Stream::open(path_from_text(&path), options.clone()),
        move |vm, stream| Ok(wrap(vm, stream, &path)),
    )
}

fn standard_input(vm: &mut Vm, _: &[Value]) -> Outcome {
    let stream = Stream::stdin()
        .cloned()
        .map_err(|error| failure(vm, "standard input", &error))?;
    Ok(streams::wrap(vm, id::BYTE_STREAM, stream))
}
