//! Descriptions in guest code, which are the comments directly above a definition.

/// The text of the run of comment lines that ends just above the line at `offset`. Lines in between are passed
/// over if `is_shared` says so: decorators, or the earlier constants of a run that has one comment.
pub fn comment_above(
    source: &str,
    offset: usize,
    marker: &str,
    is_shared: impl Fn(&str) -> bool,
) -> String {
    let (earlier, start_of_line) = source[..offset].rsplit_once('\n').unwrap_or_default();
    if !start_of_line.trim().is_empty() {
        return String::new();
    }
    let above = earlier
        .rsplit('\n')
        .map(str::trim)
        .skip_while(|line| is_shared(line));
    let mut lines: Vec<&str> = above
        .map_while(|line| line.strip_prefix(marker))
        .map(str::trim)
        .collect();
    lines.reverse();
    lines.join("\n")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_blank_line_detaches_a_comment() {
        let source = "# File.\n\n# One.\n# Two.\na\nb\n\nc";
        let above =
            |name| comment_above(source, source.rfind(name).unwrap(), "#", |line| line == "a");
        assert_eq!(["a", "b", "c"].map(above), ["One.\nTwo.", "One.\nTwo.", ""]);
    }
}
