//! The `doc` command.

use std::path::PathBuf;

use super::fail;
use crate::io::output;
use crate::reference::Reference;

#[derive(clap::Args)]
pub struct Doc {
    /// A class or a module, a name, or CLASS.NAME. With none, it lists the classes and modules
    topics: Vec<String>,
    /// Write the whole reference to this folder, as web pages
    #[arg(long, value_name = "FOLDER", conflicts_with_all = ["json", "coverage"])]
    out: Option<PathBuf>,
    /// Print the whole reference as JSON
    #[arg(long, conflicts_with = "coverage")]
    json: bool,
    /// List what has no description
    #[arg(long)]
    coverage: bool,
}

impl Doc {
    pub fn show(mut self, gather: fn(&mut Vec<String>) -> Result<Reference, String>) -> ! {
        let text = gather(&mut self.topics).and_then(|reference| self.text(&reference));
        output::print(text.unwrap_or_else(|complaint| fail(&complaint)));
        output::exit(0)
    }

    fn text(self, reference: &Reference) -> Result<String, String> {
        if let Some(folder) = self.out {
            let refuse = |error| format!("error: cannot write to {}: {error}", folder.display());
            reference.write_html(&folder).map_err(refuse)?;
            Ok(format!("{}\n", folder.join("index.html").display()))
        } else if self.json {
            serde_json::to_string_pretty(reference)
                .map(|json| json + "\n")
                .map_err(|error| error.to_string())
        } else if self.coverage {
            let (bare, all) = (reference.undocumented(), reference.size());
            let lines: String = bare
                .iter()
                .map(|name| format!("undocumented: {name}\n"))
                .collect();
            Ok(format!(
                "{lines}{} of {all} are documented\n",
                all - bare.len()
            ))
        } else if self.topics.is_empty() {
            Ok(reference.index())
        } else {
            let found = self.topics.iter().map(|topic| reference.look_up(topic));
            Ok(found.collect::<Result<Vec<_>, _>>()?.join("\n"))
        }
    }
}
