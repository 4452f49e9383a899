//! Copying extended attributes, which include access control lists.

use std::ffi::OsStr;
use std::io::{self, ErrorKind};
use std::os::unix::ffi::OsStrExt;
use std::path::Path;

use crate::io::platform;

/// Every file on NFS version 4 has this attribute, and no other file system can store it.
const NFS_PERMISSIONS: &str = "system.nfs4_acl";

/// Gives `to` the attributes of `from`. Neither is followed if it is a link.
///
/// It fails if an attribute cannot be stored, except for a security label or a capability. Like a file's owner, those
/// are kept only where that is allowed.
pub(super) fn copy_attributes(from: &Path, to: &Path) -> io::Result<()> {
    let mut names = match platform::attribute_names(from, false) {
        Err(error) if error.kind() == ErrorKind::Unsupported => return Ok(()),
        names => names?,
    };
    // An access control list goes last, because it may forbid setting the others.
    names.sort_by_key(|name| is_in("system.", name));
    for name in names {
        let copied = platform::attribute(from, false, &name)
            .and_then(|value| platform::set_attribute(to, false, &name, &value));
        if let Err(error) = copied
            && !is_in("security.", &name)
            && name != NFS_PERMISSIONS
        {
            let reason = format!(
                "the attribute {} of {} cannot be kept: {error}",
                name.display(),
                from.display()
            );
            return Err(io::Error::new(error.kind(), reason));
        }
    }
    Ok(())
}

fn is_in(namespace: &str, name: &OsStr) -> bool {
    name.as_bytes().starts_with(namespace.as_bytes())
}
