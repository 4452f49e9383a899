//! The three languages, as the tools in this crate see them.

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Language {
    Zuri,
    Quoin,
    Do,
}

impl Language {
    pub const ALL: [Language; 3] = [Language::Zuri, Language::Quoin, Language::Do];

    pub fn binary(self) -> &'static str {
        ["zuri", "qn", "do"][self as usize]
    }

    /// What to type in a shell, where `do` is a keyword.
    pub fn command(self) -> &'static str {
        ["zuri", "qn", "dolang"][self as usize]
    }

    /// What marks its blocks in Markdown, and names its folders of cases.
    pub fn tag(self) -> &'static str {
        ["zuri", "quoin", "do"][self as usize]
    }

    pub fn extension(self) -> &'static str {
        ["zu", "qn", "dol"][self as usize]
    }

    pub fn with_extension(extension: &str) -> Option<Language> {
        Language::ALL
            .into_iter()
            .find(|language| language.extension() == extension)
    }
}
