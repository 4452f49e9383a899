//! "Did you mean": finding the name that a misspelt one stands for.

/// Comparing two names takes time in proportion to the product of their lengths.
const LONGEST: usize = 80;

/// A hint that names the nearest of the known names, if any is near enough to be a slip.
///
/// Case and underscores do not count, so `toString` finds `to_string`. One edit is allowed for every three letters.
pub fn nearest<'a>(wanted: &str, known: impl IntoIterator<Item = &'a str>) -> Option<String> {
    let plain = |name: &str| name.to_lowercase().replace('_', "");
    let target = Some(plain(wanted)).filter(|target| target.len() <= LONGEST)?;
    let length = target.chars().count();
    let allowed = (length / 3).min(3);
    let is_about_as_long =
        |name: &&str| name.chars().filter(|&c| c != '_').count().abs_diff(length) <= allowed;
    let rivals = known.into_iter().filter(|name| *name != wanted).filter(is_about_as_long);
    let ranked = rivals.map(|name| (strsim::osa_distance(&target, &plain(name)), name));
    let near = ranked.filter(|&(distance, _)| distance <= allowed);
    let (_, name) =
        near.min_by_key(|&(distance, name)| (distance, strsim::osa_distance(wanted, name), name))?;
    Some(format!("help: did you mean `{name}`?"))
}

#[cfg(test)]
mod tests {
    use super::nearest;

    #[test]
    fn a_slip_is_recognised_and_another_word_is_not() {
        let hint = |wanted| nearest(wanted, ["length", "to_string", "x", "lengthy"]);
        assert_eq!(hint("lenght").unwrap(), "help: did you mean `length`?");
        assert_eq!(hint("toString").unwrap(), "help: did you mean `to_string`?");
        assert_eq!([hint("size"), hint("y"), hint("")], [None, None, None]);
    }
}
