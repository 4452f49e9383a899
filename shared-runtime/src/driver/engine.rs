//! Embedding: running scripts from a Rust program.

mod exchange;

use std::path::Path;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use serde::Serialize;
use serde::de::DeserializeOwned;

use super::session::Session;
use super::{Error, Interactive};
use crate::heap::Immortal;
use crate::io::output;
use crate::pool;
use crate::source::Source;
use exchange::{CALL, Function, Packed};

static EMBEDDED: AtomicBool = AtomicBool::new(false);

/// Whether the process belongs to a program that has an [`Engine`], so that no script may end it.
pub fn is_embedded() -> bool {
    EMBEDDED.load(Ordering::Relaxed)
}

/// One script's world: its variables, its heap and its background tasks.
///
/// Get one from a language's crate, as `zuri::engine()`, `quoin::engine()` or `do_lang::engine()`. Each call blocks
/// until the script has done its part, and what one call declares, later ones see. Values are copied across with
/// serde. Dropping an engine ends it as the end of a script would.
pub struct Engine(Session);

impl Engine {
    /// For a language's crate to call.
    pub fn new(language: &'static dyn Interactive) -> Result<Engine, Error> {
        EMBEDDED.store(true, Ordering::Relaxed);
        Session::start(language, |_| {}).map(Engine)
    }

    /// Cancels any later call that takes longer than this, with [`Error::TimedOut`].
    pub fn set_time_limit(&mut self, limit: Option<Duration>) {
        self.0.time_limit = limit;
    }

    /// Runs code for its effects.
    pub fn run(&mut self, code: &str) -> Result<(), Error> {
        self.with_session(|session| session.evaluate(Source::new("<eval>", code), |_| {}))
    }

    /// Runs a file for its effects.
    pub fn run_file(&mut self, path: impl AsRef<Path>) -> Result<(), Error> {
        let path = path.as_ref();
        let source = Source::read(path)
            .map_err(|why| Error::System(format!("cannot read {}: {why}", path.display())))?;
        self.with_session(|session| session.evaluate(source, |_| {}))
    }

    /// Runs code, and gives the value of its last statement. To read a variable, give its name.
    pub fn eval<T: DeserializeOwned>(&mut self, code: &str) -> Result<T, Error> {
        self.run(code)?;
        self.result()
    }

    /// Declares a variable that holds a copy of the value.
    pub fn set(&mut self, name: &str, value: impl Serialize) -> Result<(), Error> {
        let (language, name) = (self.0.language, name.to_owned());
        let packed = Packed::from_rust(&value).map_err(Error::Conversion)?;
        let declared = self.with_session(|session| {
            session.ask(move |vm, _| {
                packed
                    .to_script(vm, language)
                    .map(|value| language.declare(vm, &name, value))
            })
        });
        declared?.map_err(Error::Conversion)
    }

    /// Calls the function that a name or other code gives. The arguments are a tuple: `()`, `(x,)`, `(x, y)` and so on.
    pub fn call<T: DeserializeOwned>(
        &mut self,
        function: &str,
        arguments: impl Serialize,
    ) -> Result<T, Error> {
        let (language, packed) = (
            self.0.language,
            Packed::from_rust(&arguments).map_err(Error::Conversion)?,
        );
        self.run(function)?;
        self.with_session(|session| {
            session.call(move |vm, function| {
                Ok((
                    function,
                    packed
                        .to_arguments(vm, language)
                        .map_err(Error::Conversion)?,
                ))
            })
        })?;
        self.result()
    }

    /// Declares a variable that holds a Rust function, which takes its arguments as a tuple.
    ///
    /// An `Err`, a panic, or arguments that do not fit, raise an error that the script can catch. The function runs on
    /// one of the runtime's threads, and is never dropped.
    pub fn register<A: DeserializeOwned, R: Serialize>(
        &mut self,
        name: &str,
        function: impl Fn(A) -> Result<R, String> + Send + Sync + 'static,
    ) -> Result<(), Error> {
        let (language, name) = (self.0.language, name.to_owned());
        let function: &Function =
            Box::leak(Box::new(Function::new(language, name.clone(), function)));
        self.with_session(|session| {
            session.ask(move |vm, _| {
                let callable = vm.bind(CALL.value(), Immortal::data(function).get());
                language.declare(vm, &name, callable);
            })
        })
    }

    fn result<T: DeserializeOwned>(&mut self) -> Result<T, Error> {
        let packed =
            self.with_session(|session| session.ask(|vm, value| Packed::from_script(vm, value)))?;
        packed
            .and_then(|packed| packed.to_rust())
            .map_err(Error::Conversion)
    }

    /// Afterwards, all that the script has written is with the system, as the program may exit without telling us.
    fn with_session<T>(
        &mut self,
        work: impl FnOnce(&mut Session) -> Result<T, Error>,
    ) -> Result<T, Error> {
        if pool::is_pool_thread() {
            return Err(Error::System(
                "a registered function cannot use an engine".to_owned(),
            ));
        }
        let result = work(&mut self.0);
        output::flush();
        let drained = self
            .0
            .language
            .flush_files()
            .map_err(|why| Error::System(format!("cannot write a file: {why}")));
        result.and_then(|value| drained.map(|()| value))
    }
}

impl Drop for Engine {
    fn drop(&mut self) {
        _ = self.with_session(Session::close);
    }
}
