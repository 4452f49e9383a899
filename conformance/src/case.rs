//! One case: a program, and files beside it that say what it must do.
//!
//! | File          | Meaning                                                     |
//! | ------------- | ----------------------------------------------------------- |
//! | `NAME.out`    | its exact standard output; a program with none is a module  |
//! | `NAME.in`     | its standard input                                          |
//! | `NAME.flags`  | options that go before its name                             |
//! | `NAME.err`    | lines that standard error must contain, or after `!` must not; the status is then 1 |
//! | `NAME.status` | its exit status, where that is not the default              |
//!
//! In any mode but the default, `SCALE_DOWN` is set. A case that does something a million times then does less.

use std::error::Error;
use std::fs::{self, File};
use std::path::{Path, PathBuf};
use std::process::Command;
use std::time::Duration;

use wait_timeout::ChildExt;
use walkdir::WalkDir;

/// Only to end a hang. No case tests speed.
pub const TIME_LIMIT: Duration = Duration::from_secs(180);

type Checked<T = ()> = Result<T, Box<dyn Error>>;

#[derive(Clone)]
pub struct Case(PathBuf);

impl Case {
    pub fn find(folder: &Path, extension: &str) -> Vec<Case> {
        let paths = WalkDir::new(folder)
            .sort_by_file_name()
            .into_iter()
            .flatten()
            .map(walkdir::DirEntry::into_path);
        let programs = paths.filter(|path| path.extension().is_some_and(|own| own == extension));
        programs
            .filter(|path| path.with_extension("out").exists())
            .map(Case)
            .collect()
    }

    pub fn name(&self, root: &Path) -> String {
        self.0
            .strip_prefix(root)
            .unwrap_or(&self.0)
            .with_extension("")
            .display()
            .to_string()
    }

    /// Empty if there is no such file.
    pub fn sidecar(&self, extension: &str) -> String {
        fs::read_to_string(self.0.with_extension(extension)).unwrap_or_default()
    }

    /// Runs it in a scratch copy of its folder, so that it may write files.
    pub fn check(&self, binary: &Path, environment: &[(&str, &str)]) -> Checked {
        let scratch = tempfile::tempdir()?;
        let [folder, input, output, errors] =
            ["case", "in", "out", "err"].map(|name| scratch.path().join(name));
        copy_folder(self.0.parent().ok_or("a case is in a folder")?, &folder)?;
        fs::write(&input, self.sidecar("in"))?;
        let mut child = Command::new(binary)
            .args(self.sidecar("flags").split_whitespace())
            .args(self.0.file_name())
            .current_dir(folder)
            .envs(environment.iter().copied())
            .envs((!environment.is_empty()).then_some(("SCALE_DOWN", "1")))
            .stdin(File::open(input)?)
            .stdout(File::create(&output)?)
            .stderr(File::create(&errors)?)
            .spawn()?;
        let Some(status) = child.wait_timeout(TIME_LIMIT)? else {
            child.kill()?;
            child.wait()?;
            return Err(format!("no result in {TIME_LIMIT:?}").into());
        };
        self.judge(
            status.code(),
            &fs::read_to_string(output)?,
            &fs::read_to_string(errors)?,
        )
    }

    fn judge(&self, status: Option<i32>, output: &str, errors: &str) -> Checked {
        let (expected, needles) = (self.sidecar("out"), self.sidecar("err"));
        let wanted = match self.sidecar("status").trim() {
            "" => i32::from(!needles.is_empty()),
            given => given.parse()?,
        };
        let complaint = if status != Some(wanted) {
            format!("the exit status is {status:?}, not {wanted}")
        } else if output != expected {
            let same = output
                .lines()
                .zip(expected.lines())
                .take_while(|(got, want)| got == want)
                .count();
            format!(
                "line {} is {:?}, not {:?}",
                same + 1,
                output.lines().nth(same),
                expected.lines().nth(same)
            )
        } else if let Some(needle) = needles
            .lines()
            .find(|line| !line.starts_with('!') && !errors.contains(line))
        {
            format!("standard error lacks {needle:?}")
        } else if let Some(needle) = needles
            .lines()
            .filter_map(|line| line.strip_prefix('!'))
            .find(|it| errors.contains(it))
        {
            format!("standard error has {needle:?}")
        } else {
            return Ok(());
        };
        Err(format!("{complaint}\n{errors}").into())
    }
}

fn copy_folder(from: &Path, to: &Path) -> Checked {
    for entry in WalkDir::new(from) {
        let entry = entry?;
        let copy = to.join(entry.path().strip_prefix(from)?);
        match entry.file_type().is_dir() {
            true => fs::create_dir_all(copy)?,
            false => _ = fs::copy(entry.path(), copy)?,
        }
    }
    Ok(())
}

#[cfg(test)]
mod tests {
    use super::*;

    fn check(files: &[(&str, &str)]) -> Result<(), String> {
        let folder = tempfile::tempdir().unwrap();
        files
            .iter()
            .for_each(|(name, text)| fs::write(folder.path().join(name), text).unwrap());
        let [case] = &Case::find(folder.path(), "sh")[..] else {
            panic!("one case")
        };
        case.check(Path::new("sh"), &[])
            .map_err(|error| error.to_string().lines().next().unwrap().to_owned())
    }

    #[test]
    fn each_kind_of_difference_fails_a_case() {
        let program = ("a.sh", "cat; echo oops >&2; exit 1");
        assert_eq!(
            check(&[
                program,
                ("a.in", "x\n"),
                ("a.out", "x\n"),
                ("a.err", "oops")
            ]),
            Ok(())
        );
        assert_eq!(
            check(&[program, ("a.out", "")]).unwrap_err(),
            "the exit status is Some(1), not 0"
        );
        assert_eq!(
            check(&[program, ("a.out", "x\n"), ("a.status", "1")]).unwrap_err(),
            "line 1 is None, not Some(\"x\")"
        );
        assert_eq!(
            check(&[program, ("a.out", ""), ("a.err", "other")]).unwrap_err(),
            "standard error lacks \"other\""
        );
        assert_eq!(
            check(&[program, ("a.out", ""), ("a.err", "!oops")]).unwrap_err(),
            "standard error has \"oops\""
        );
    }
}
