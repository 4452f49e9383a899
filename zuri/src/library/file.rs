//! File handles. One names a path and a mode, and holds a stream only between `open()` and `close()`.

use std::fmt;
use std::fs::{self, FileTimes, OpenOptions, Permissions};
use std::io::{self, IsTerminal, Seek, SeekFrom};
use std::os::fd::{AsFd, AsRawFd, BorrowedFd};
use std::os::unix::fs::{MetadataExt, PermissionsExt};
use std::path::{Path, PathBuf};
use std::time::{Duration, UNIX_EPOCH};

use shared_runtime::heap::{Dict, Gc, Value};
use shared_runtime::io::{Stream, files, output};
use shared_runtime::lane::Traveller;
use shared_runtime::library::text;
use shared_runtime::task::Wait;
use shared_runtime::vm::{Native, Outcome, Vm};
use shared_runtime::{documented, object};

use super::error::{ERROR, Raise, VALUE_ERROR};
use super::native::{Answer, Data, Text, arguments, method};
use super::{FILE, console, dict, number};

#[derive(Clone)]
pub struct File {
    path: PathBuf,
    mode: String,
    stream: Option<Stream>,
    standard: Option<Standard>,
    /// Whether it is a pipe inside a `Process`, which it must follow to other isolates.
    is_pipe: bool,
}

/// These are always open.
#[derive(Clone, Copy, PartialEq)]
pub enum Standard {
    Input,
    Output,
    Error,
}

object!(File);

pub type Handle = Gc<File>;

arguments! { Handle, "a file", Value::cast; }

impl fmt::Display for File {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "<file at {} in mode {}>", self.path.display(), self.mode)
    }
}

/// A method that makes one quick call about the path, and gives true.
macro_rules! on_path {
    ($name:literal, |$path:ident $(, $argument:ident: $type:ty)*| $call:expr) => {
        method!($name, |vm: &mut Vm, file: Handle $(, $argument: $type)*| {
            let $path = vm[file].path.as_path();
            checked(vm, file, $name, $call.map(|_| true))
        })
    };
}

pub static METHODS: [Native; 28] = documented![
    /// Whether anything is at its path.
    method!("exists", |vm: &mut Vm, file: Handle| vm[file].standard.is_some() || vm[file].path.exists()),
    /// The path that it was made with, or renamed to.
    method!("path", |vm: &mut Vm, file: Handle| text_of(&vm[file].path)),
    /// The last part of its path.
    method!("name", |vm: &mut Vm, file: Handle| {
        let path = &vm[file].path;
        text_of(path.file_name().unwrap_or(path.as_os_str()))
    }),
    /// The mode that it was made with.
    method!("mode", |vm: &mut Vm, file: Handle| vm[file].mode.clone()),
    /// Whether it is open.
    method!("is_open", |vm: &mut Vm, file: Handle| vm[file].is_open()),
    /// Whether it is not open.
    method!("is_closed", |vm: &mut Vm, file: Handle| !vm[file].is_open()),
    /// Writes out buffered standard output. Other files have no buffer.
    method!("flush", |_: &mut Vm, _: Handle| output::flush()),
    /// Closes it, and removes it.
    method!(delete),
    /// `to` Moves it. It then stands for the new path.
    method!(rename),
    /// `to` Copies it.
    on_path!("copy", |path, to: PathBuf| files::copy_file(path, &to)),
    /// `link` Makes a symbolic link to it.
    on_path!("symlink", |path, link: PathBuf| std::os::unix::fs::symlink(path, link)),
    /// `mode` Sets its permissions.
    on_path!("chmod", |path, mode: usize| fs::set_permissions(path, Permissions::from_mode(mode as u32))),
    /// `length?` Cuts it to a length, or to nothing.
    on_path!("truncate", |path, length: Option<usize>| truncate(path, length.unwrap_or(0))),
    /// `accessed, modified` Sets its times, in seconds. A negative one is left as it is.
    on_path!("set_times", |path, accessed: f64, modified: f64| set_times(path, accessed, modified)),
    /// Its path from the root, with every link followed if it exists.
    method!(abs_path),
    /// A dict of its size, times, permissions and the like.
    method!(stats),
    /// Opens it, and leaves it open until `close`.
    method!(open),
    /// Closes it.
    method!(close),
    /// `length?` All of it, or that many bytes. Reading a part leaves it open for the next.
    method!(read),
    /// `length?` Like `read`, for a file that is open already.
    method!(gets),
    /// `data` Writes a string or bytes. Without `open`, each call opens the file anew, and in mode `w` empties it.
    method!(write),
    /// `data` Like `write`, for a file that is open already.
    method!(puts),
    /// `offset, whence?` Moves to an offset from `io.SEEK_SET`, `io.SEEK_CUR` or `io.SEEK_END`.
    method!(seek),
    /// The present offset.
    method!("tell", |vm: &mut Vm, file: Handle| with_open(vm, file, "tell", |mut it| Ok(it
        .stream_position()?
        as usize))),
    /// Its descriptor, or -1 if it is closed.
    method!(number),
    /// Whether it is a terminal.
    method!(is_tty),
    method!("_read_some", read_some),
    method!("_read_line", read_line),
];

pub fn text_of(path: impl AsRef<Path>) -> String {
    files::path_to_text(path)
}

pub fn new(vm: &mut Vm, path: Text, mode: Option<Text>) -> Outcome<Handle> {
    let mode = mode.as_deref().unwrap_or("r").to_owned();
    if !matches!(
        &*mode.replacen('b', "", 1),
        "r" | "w" | "a" | "x" | "r+" | "w+" | "a+" | "x+"
    ) {
        return vm.fail(VALUE_ERROR, format!("'{mode}' is not a file mode"));
    }
    Ok(vm.alloc(
        FILE,
        File {
            path: files::path_from_text(&path),
            mode,
            stream: None,
            standard: None,
            is_pipe: false,
        },
    ))
}

pub fn standard(vm: &mut Vm, which: Standard) -> Value {
    let (path, mode) = match which {
        Standard::Input => ("<stdin>", "rb"),
        Standard::Output => ("<stdout>", "wb"),
        Standard::Error => ("<stderr>", "wb"),
    };
    vm.alloc(
        FILE,
        File {
            path: path.into(),
            mode: mode.into(),
            stream: None,
            standard: Some(which),
            is_pipe: false,
        },
    )
    .value()
}

/// Our end of a pipe.
pub fn piped(vm: &mut Vm, name: &str, end: Stream) -> Value {
    vm.mind_descriptors();
    let file = File {
        path: name.into(),
        mode: "r+b".into(),
        stream: Some(end),
        standard: None,
        is_pipe: true,
    };
    vm.alloc(FILE, file).value()
}

impl Traveller for File {
    fn arrive(&self, vm: &mut Vm) -> Outcome {
        Ok(vm.alloc(FILE, self.clone()).value())
    }
}

impl File {
    /// `None` for any file that a program can hold.
    pub fn traveller(&self) -> Option<Box<dyn Traveller>> {
        self.is_pipe.then(|| Box::new(self.clone()) as _)
    }

    fn is_open(&self) -> bool {
        self.stream.is_some() || self.standard.is_some()
    }

    /// Its stream, which is opened for the occasion if need be.
    async fn stream(self) -> io::Result<Stream> {
        match (self.stream, self.standard) {
            (Some(stream), _) => Ok(stream),
            (_, Some(Standard::Input)) => Stream::stdin().cloned(),
            (_, Some(_)) => Err(io::ErrorKind::Unsupported.into()),
            _ => {
                let (has, mut options) = (|letter| self.mode.contains(letter), OpenOptions::new());
                options
                    .read(has('r') || has('+'))
                    .write(!has('r') || has('+'))
                    .append(has('a'));
                options.create(!has('r')).create_new(has('x'));
                let stream = Stream::open(self.path, options).await?;
                if has('w') && !has('+') {
                    stream.truncate()?;
                }
                Ok(stream)
            }
        }
    }
}

fn checked<T>(vm: &mut Vm, file: Handle, action: &str, result: io::Result<T>) -> Outcome<T> {
    result.or_else(|error| {
        vm.check(
            Err(error),
            format!("{action} '{}'", text_of(&vm[file].path)),
        )
    })
}

/// Waits for some work on the file's stream, and gives `then` the stream too.
fn with_stream<T: Send + 'static, F: Future<Output = io::Result<T>> + Send>(
    vm: &mut Vm,
    file: Handle,
    action: &'static str,
    work: impl FnOnce(Stream) -> F + Send + 'static,
    then: impl FnOnce(&mut Vm, Handle, Stream, T) -> Outcome + Send + 'static,
) -> Outcome {
    let stream = vm[file].clone().stream();
    let done = async move {
        let stream = stream.await?;
        Ok((stream.clone(), work(stream).await?))
    };
    vm.wait(
        Wait {
            keep: file.value(),
            ..Wait::default()
        },
        done,
        move |vm, done, file| {
            let file = file.cast().expect("the wait kept the file");
            checked(vm, file, action, done)
                .and_then(|(stream, result)| then(vm, file, stream, result))
        },
    )
}

fn open(vm: &mut Vm, file: Handle) -> Outcome {
    if vm[file].is_open() {
        return Ok(Value::NIL);
    }
    with_stream(
        vm,
        file,
        "open",
        |_| async { Ok(()) },
        |vm, file, stream, ()| {
            vm.edit(file).stream = Some(stream);
            Ok(Value::NIL)
        },
    )
}

fn close(vm: &mut Vm, file: Handle) -> Outcome<()> {
    let closed = vm
        .edit(file)
        .stream
        .take()
        .map_or(Ok(()), |stream| stream.try_close());
    checked(vm, file, "close", closed)
}

fn require_open(vm: &mut Vm, file: Handle, method: &str) -> Outcome<()> {
    if vm[file].is_open() {
        return Ok(());
    }
    vm.fail(
        ERROR,
        format!(
            "{method}() needs an open file, and '{}' is closed",
            text_of(&vm[file].path)
        ),
    )
}

/// Reading a part leaves the file open, for the next part. Text is read on to the end of its last character.
fn read(vm: &mut Vm, file: Handle, length: Option<usize>) -> Outcome {
    // Opening a file in mode 'w' would empty it before the read could fail.
    if !vm[file].mode.contains(['r', '+']) {
        let why = format!("its mode is '{}'", vm[file].mode);
        return checked(vm, file, "read", Err(io::Error::other(why)));
    }
    let is_text = !vm[file].mode.contains('b');
    let work = move |stream: Stream| async move {
        let mut bytes = stream.read_exactly(length.unwrap_or(usize::MAX)).await?;
        let missing = if is_text {
            text::missing_bytes(&bytes)
        } else {
            0
        };
        if missing > 0 {
            bytes.extend(stream.read_exactly(missing).await?);
        }
        Ok(bytes)
    };
    with_stream(vm, file, "read", work, move |vm, file, stream, bytes| {
        if length.is_some() && !vm[file].is_open() {
            vm.edit(file).stream = Some(stream);
        }
        if !is_text {
            return bytes.answer(vm);
        }
        checked(
            vm,
            file,
            "read",
            String::from_utf8(bytes).map_err(io::Error::other),
        )
        .answer(vm)
    })
}

/// Waits only for the first byte.
fn read_some(vm: &mut Vm, file: Handle, limit: Option<usize>) -> Outcome {
    let work = move |stream: Stream| async move {
        stream.read_available(limit.unwrap_or(usize::MAX)).await
    };
    with_stream(vm, file, "read", work, |vm, _, _, bytes| bytes.answer(vm))
}

/// Without its terminator. Nil at the end.
fn read_line(vm: &mut Vm, file: Handle) -> Outcome {
    let text = |vm: &mut Vm, line: &[u8]| match str::from_utf8(line) {
        Ok("") => Ok(Value::NIL),
        Ok(valid) => Ok(vm.string(valid.trim_end_matches(['\r', '\n']))),
        Err(fault) => Err(io::Error::other(fault)),
    };
    let input = Stream::stdin()
        .ok()
        .filter(|_| vm[file].standard == Some(Standard::Input));
    if let Some(line) = input.and_then(|it| it.with_buffered_line(|line| text(vm, line))) {
        return checked(vm, file, "read", line);
    }
    let work = |stream: Stream| async move { stream.read_line().await };
    with_stream(vm, file, "read", work, move |vm, file, _, line| {
        let line = text(vm, &line);
        checked(vm, file, "read", line)
    })
}

fn gets(vm: &mut Vm, file: Handle, length: Option<usize>) -> Outcome {
    require_open(vm, file, "gets").and_then(|()| read(vm, file, length))
}

fn write(vm: &mut Vm, file: Handle, data: Data) -> Outcome {
    match vm[file].standard {
        Some(Standard::Output) => console::print(vm, data.bytes(vm).to_vec()),
        Some(Standard::Error) => output::print_error(data.bytes(vm)),
        _ => {
            let (bytes, was_open) = (data.bytes(vm).to_vec(), vm[file].is_open());
            let work = move |stream: Stream| async move {
                stream.write_all(bytes).await?;
                if was_open { Ok(()) } else { stream.try_close() }
            };
            return with_stream(vm, file, "write to", work, |_, _, _, ()| Ok(Value::TRUE));
        }
    }
    Ok(Value::TRUE)
}

fn puts(vm: &mut Vm, file: Handle, data: Data) -> Outcome {
    require_open(vm, file, "puts").and_then(|()| write(vm, file, data))
}

fn with_open<T>(
    vm: &mut Vm,
    file: Handle,
    method: &str,
    call: impl FnOnce(&fs::File) -> io::Result<T>,
) -> Outcome<T> {
    require_open(vm, file, method)?;
    let result = vm[file]
        .stream
        .as_ref()
        .map_or(Err(io::ErrorKind::NotSeekable.into()), |it| {
            it.with_file(call)
        });
    checked(vm, file, &format!("{method} in"), result)
}

/// Like a partial read, this opens the file and leaves it open.
fn seek(vm: &mut Vm, file: Handle, offset: i64, whence: Option<i64>) -> Outcome {
    let position = match (whence.unwrap_or(0), u64::try_from(offset)) {
        (0, Ok(offset)) => SeekFrom::Start(offset),
        (1, _) => SeekFrom::Current(offset),
        (2, _) => SeekFrom::End(offset),
        (whence, _) => {
            return vm.fail(
                VALUE_ERROR,
                format!("cannot seek to {offset} from origin {whence}"),
            );
        }
    };
    let work = move |stream: Stream| async move { stream.with_file(|mut it| it.seek(position)) };
    with_stream(vm, file, "seek in", work, |vm, file, stream, _| {
        vm.edit(file).stream = Some(stream);
        Ok(Value::TRUE)
    })
}

/// -1 if it is closed.
fn number(vm: &mut Vm, file: Handle) -> i64 {
    let descriptor = vm[file]
        .stream
        .as_ref()
        .and_then(|stream| stream.with_file(|it| Ok(it.as_raw_fd())).ok());
    vm[file]
        .standard
        .map_or(descriptor.unwrap_or(-1).into(), |standard| standard as i64)
}

pub fn with_descriptor<T>(
    vm: &Vm,
    file: Handle,
    call: impl FnOnce(BorrowedFd) -> io::Result<T>,
) -> io::Result<T> {
    match (vm[file].standard, &vm[file].stream) {
        (Some(Standard::Input), _) => call(io::stdin().as_fd()),
        (Some(Standard::Output), _) => call(io::stdout().as_fd()),
        (Some(Standard::Error), _) => call(io::stderr().as_fd()),
        (None, Some(stream)) => stream.with_file(|it| call(it.as_fd())),
        (None, None) => Err(io::Error::other("the file is closed")),
    }
}

fn is_tty(vm: &mut Vm, file: Handle) -> bool {
    with_descriptor(vm, file, |it| Ok(it.is_terminal())).unwrap_or(false)
}

fn abs_path(vm: &mut Vm, file: Handle) -> Outcome<String> {
    let path = &vm[file].path;
    let absolute = fs::canonicalize(path).or_else(|_| std::path::absolute(path));
    checked(vm, file, "resolve", absolute).map(text_of)
}

fn delete(vm: &mut Vm, file: Handle) -> Outcome<bool> {
    close(vm, file)?;
    checked(vm, file, "delete", files::remove_file(&vm[file].path))?;
    Ok(true)
}

fn rename(vm: &mut Vm, file: Handle, to: PathBuf) -> Outcome<bool> {
    checked(vm, file, "rename", files::move_path(&vm[file].path, &to))?;
    vm.edit(file).path = to;
    Ok(true)
}

fn truncate(path: &Path, length: usize) -> io::Result<()> {
    OpenOptions::new()
        .write(true)
        .open(path)?
        .set_len(length as u64)
}

/// A negative time is left as it is.
fn set_times(path: &Path, accessed: f64, modified: f64) -> io::Result<()> {
    let (file, moment) = (fs::File::open(path)?, |at| {
        UNIX_EPOCH.checked_add(Duration::try_from_secs_f64(at).ok()?)
    });
    let times = moment(accessed).map_or(FileTimes::new(), |at| FileTimes::new().set_accessed(at));
    file.set_times(moment(modified).map_or(times, |at| times.set_modified(at)))
}

fn stats(vm: &mut Vm, file: Handle) -> Outcome<Dict> {
    let it = checked(vm, file, "examine", fs::metadata(&vm[file].path))?;
    let flags = [
        ("is_readable", it.mode() & 0o444 != 0),
        ("is_writable", it.mode() & 0o222 != 0),
        ("is_executable", it.mode() & 0o111 != 0),
        ("is_symbolic", vm[file].path.is_symlink()),
    ];
    let numbers = [
        ("size", it.size() as i64),
        ("mode", it.mode().into()),
        ("dev", it.dev() as i64),
        ("ino", it.ino() as i64),
        ("nlink", it.nlink() as i64),
        ("uid", it.uid().into()),
        ("gid", it.gid().into()),
        ("mtime", it.mtime()),
        ("atime", it.atime()),
        ("ctime", it.ctime()),
        ("blocks", it.blocks() as i64),
        ("blksize", it.blksize() as i64),
    ];
    let flags = flags.map(|(name, flag)| (name, Value::bool(flag)));
    Ok(dict::record(
        vm,
        flags
            .into_iter()
            .chain(numbers.map(|(name, n)| (name, number::from_integer(n)))),
    ))
}
