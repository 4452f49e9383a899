//! File paths, as text.

use std::path::{Component, Path, PathBuf};

/// Settles `.` and `..` without looking at the disk. A path that comes to nothing is empty.
pub fn normalize(path: &Path) -> PathBuf {
    let mut kept = Vec::new();
    for component in path.components() {
        match (component, kept.last()) {
            (Component::CurDir, _) | (Component::ParentDir, Some(Component::RootDir)) => {}
            (Component::ParentDir, Some(Component::Normal(_))) => _ = kept.pop(),
            _ => kept.push(component),
        }
    }
    kept.into_iter().collect()
}
