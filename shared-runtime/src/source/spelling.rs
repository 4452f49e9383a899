//! "Did you mean": finding the name that a mistaken one stands for.

/// Comparing two names takes time in proportion to the product of their lengths.
const LONGEST: usize = 80;

/// Keywords that a mistaken variable may stand for.
pub const CONSTANTS: [&str; 3] = ["nil", "true", "false"];

/// What different languages call one thing. The earliest that is known is suggested.
const SYNONYMS: &[&[&str]] = &[
    &["nil", "null", "none", "undefined"],
    &["length", "len", "count", "size"],
    &["append", "add", "push"],
    &["map", "collect"],
    &["filter", "select", "where"],
    &["reduce", "fold", "inject"],
    &["each", "foreach"],
    &["contains", "includes", "has"],
    &["upper", "uppercase", "touppercase", "upcase"],
    &["lower", "lowercase", "tolowercase", "downcase"],
    &["trim", "strip"],
    &["print", "echo", "println", "puts"],
];

/// A hint that names one of the known names, if the wanted one is a slip for it or another language's word for it.
///
/// Case and underscores do not count, so `toString` finds `to_string`. One edit is allowed for every three letters.
pub fn nearest<'a>(wanted: &str, known: impl IntoIterator<Item = &'a str>) -> Option<String> {
    let target = Some(plain(wanted)).filter(|target| target.len() <= LONGEST)?;
    let rivals: Vec<_> = known.into_iter().filter(|name| *name != wanted).collect();
    let name = match slip(wanted, &target, &rivals) {
        Some((0, name)) => name,
        slip => synonym(&target, &rivals).or(slip.map(|(_, name)| name))?,
    };
    Some(format!("help: did you mean `{name}`?"))
}

fn plain(name: &str) -> String {
    name.to_lowercase().replace('_', "")
}

/// Gives the number of edits too.
fn slip<'a>(wanted: &str, target: &str, rivals: &[&'a str]) -> Option<(usize, &'a str)> {
    let length = target.chars().count();
    let allowed = (length / 3).min(3);
    let is_about_as_long =
        |name: &&str| name.chars().filter(|&c| c != '_').count().abs_diff(length) <= allowed;
    let rivals = rivals.iter().copied().filter(is_about_as_long);
    let ranked = rivals.map(|name| (strsim::osa_distance(target, &plain(name)), name));
    let near = ranked.filter(|&(distance, _)| distance <= allowed);
    near.min_by_key(|&(distance, name)| (distance, strsim::osa_distance(wanted, name), name))
}

/// A selector's synonym takes as many arguments.
fn synonym<'a>(target: &str, rivals: &[&'a str]) -> Option<&'a str> {
    let is_mark = |c| matches!(c, ':' | '?');
    let word = target.split(is_mark).next()?;
    let words = SYNONYMS.iter().find(|words| words.contains(&word))?;
    let arguments = |name: &str| name.matches(':').count();
    words.iter().find_map(|&word| {
        let is_it = |name: &&str| {
            name.trim_end_matches(is_mark) == word && arguments(name) == arguments(target)
        };
        rivals.iter().copied().find(is_it)
    })
}

#[cfg(test)]
mod tests {
    use super::nearest;

    #[test]
    fn a_slip_is_recognised_and_another_word_is_not() {
        let hint = |wanted| nearest(wanted, ["length", "to_string", "x", "lengthy"]);
        assert_eq!(hint("lenght").unwrap(), "help: did you mean `length`?");
        assert_eq!(hint("toString").unwrap(), "help: did you mean `to_string`?");
        assert_eq!([hint("width"), hint("y"), hint("")], [None, None, None]);
    }

    #[test]
    fn a_word_from_another_language_goes_before_a_slip() {
        let hint = |wanted| {
            nearest(
                wanted,
                [
                    "max:",
                    "collect",
                    "collect:",
                    "count:",
                    "count",
                    "contains?:",
                ],
            )
        };
        assert_eq!(hint("map:").unwrap(), "help: did you mean `collect:`?");
        assert_eq!(hint("size").unwrap(), "help: did you mean `count`?");
        assert_eq!(
            hint("includes:").unwrap(),
            "help: did you mean `contains?:`?"
        );
        assert_eq!(hint("push"), None);
    }
}
