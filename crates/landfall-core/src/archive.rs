//! Reading tar archives that cannot be trusted: no entry, and no link, may lead out of the archive's folder.

use std::cell::Cell;
use std::collections::HashSet;
use std::io::{self, Read};
use std::path::{Component, Path, PathBuf};

use tar::{Archive, EntryType, Header};

/// The library reads a long name into memory, whatever its size.
const MAX_HEADER_BYTES: u64 = 16 << 10;
const MAX_SYMLINKS: usize = 5000;
const BLOCK: u64 = 512;

pub type Entry<'a, 'b> = tar::Entry<'a, &'b mut dyn Read>;

/// Where an entry belongs, and where it leads if it is a link. Both are relative to the archive's folder.
pub struct Place {
    pub path: PathBuf,
    pub target: Option<PathBuf>,
}

/// The path without its `.` parts, unless it is absolute or has a `..`.
pub fn inner_path(path: &Path) -> Option<PathBuf> {
    let parts = path.components().filter(|part| *part != Component::CurDir);
    parts.map(|part| matches!(part, Component::Normal(_)).then_some(part)).collect()
}

/// Where the symbolic link at `path` leads, if that is inside. A `..` after a name is refused: the name may be a link.
pub fn link_target(path: &Path, mut target: &Path) -> Option<PathBuf> {
    let mut folder = path.parent()?;
    while let Ok(rest) = target.strip_prefix("..") {
        (folder, target) = (folder.parent()?, rest);
    }
    Some(folder.join(inner_path(target)?))
}

/// Calls `visit` for each entry, with its place or with why it is unsafe.
pub fn walk(
    source: impl Read,
    mut visit: impl FnMut(&mut Entry<'_, '_>, Result<Place, String>) -> io::Result<()>,
) -> io::Result<()> {
    let (allowance, mut symlinks) = (Cell::new(MAX_HEADER_BYTES), HashSet::new());
    let mut source = Metered { source, allowance: &allowance };
    for entry in Archive::new(&mut source as &mut dyn Read).entries()? {
        let mut entry = entry?;
        allowance.set(u64::MAX);
        if entry.header().entry_type() != EntryType::XGlobalHeader {
            let place = place_of(&entry, &mut symlinks);
            let place = place.map_err(|why| format!("{:?} {why}", String::from_utf8_lossy(&entry.path_bytes())));
            visit(&mut entry, place)?;
        }
        io::copy(&mut entry, &mut io::sink())?;
        allowance.set(MAX_HEADER_BYTES);
    }
    Ok(())
}

/// What goes before and after a file of this size, to make an archive of it.
pub fn wrapping(name: &Path, size: u64) -> io::Result<[Vec<u8>; 2]> {
    let (mut builder, mut header) = (tar::Builder::new(Vec::new()), Header::new_gnu());
    header.set_size(size);
    header.set_mode(0o644);
    builder.append_data(&mut header, name, io::empty())?;
    Ok([builder.get_ref().clone(), vec![0; ((BLOCK - size % BLOCK) % BLOCK + 2 * BLOCK) as usize]])
}

fn place_of(entry: &Entry<'_, '_>, symlinks: &mut HashSet<PathBuf>) -> Result<Place, &'static str> {
    let is_plain = |path: &PathBuf| !path.ancestors().any(|part| symlinks.contains(part));
    let path = entry.path().ok().and_then(|path| inner_path(&path)).filter(is_plain).ok_or("is outside the folder")?;
    let link = entry.link_name().ok().flatten();
    let target = match entry.header().entry_type() {
        EntryType::Regular | EntryType::Directory => return Ok(Place { path, target: None }),
        EntryType::Link => link.and_then(|link| inner_path(&link)).filter(is_plain),
        EntryType::Symlink if symlinks.len() == MAX_SYMLINKS => return Err("is past the limit of 5,000 links"),
        EntryType::Symlink => link.and_then(|link| link_target(&path, &link)).filter(|_| symlinks.insert(path.clone())),
        _ => return Err("is not a file, a folder or a link"),
    };
    Ok(Place { path, target: Some(target.ok_or("is a link that leads out of the folder")?) })
}

struct Metered<'a, R> {
    source: R,
    allowance: &'a Cell<u64>,
}

impl<R: Read> Read for Metered<'_, R> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let length = self.source.read(buffer)?;
        let left = self.allowance.get().checked_sub(length as u64);
        self.allowance.set(left.ok_or_else(|| io::Error::other("an entry's header is too long"))?);
        Ok(length)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Whether each entry is safe. The library would refuse to write most of these.
    fn verdicts(entries: &[(&str, EntryType, &str)]) -> Vec<bool> {
        let mut builder = tar::Builder::new(Vec::new());
        for (name, kind, link) in entries {
            let mut header = Header::new_old();
            header.as_old_mut().name[..name.len()].copy_from_slice(name.as_bytes());
            header.as_old_mut().linkname[..link.len()].copy_from_slice(link.as_bytes());
            header.set_entry_type(*kind);
            header.set_size(0);
            header.set_cksum();
            builder.append(&header, io::empty()).unwrap();
        }
        let mut verdicts = Vec::new();
        let visit = |_: &mut Entry<'_, '_>, place: Result<Place, String>| {
            verdicts.push(place.is_ok());
            Ok(())
        };
        walk(builder.into_inner().unwrap().as_slice(), visit).unwrap();
        verdicts
    }

    #[test]
    fn no_path_or_link_leaves_the_folder() {
        use EntryType::{Char, Link, Regular, Symlink};
        let safe = [("./a/b", Regular, ""), ("a/up", Symlink, ".."), ("c", Symlink, "./a/b"), ("d", Link, "a/b")];
        assert_eq!(verdicts(&safe), [true; 4]);
        for last in [
            ("../x", Regular, ""),
            ("/x", Regular, ""),
            ("a/../../x", Regular, ""),
            ("a/up/x", Symlink, "../.."),
            ("c", Regular, ""),
            ("x", Symlink, "/etc"),
            ("a/x", Symlink, "../.."),
            ("x", Symlink, "a/up/.."),
            ("x", Link, "../y"),
            ("x", Link, "a/up"),
            ("x", Char, ""),
        ] {
            assert_eq!(verdicts(&[&safe[..], &[last]].concat()).pop(), Some(false), "{last:?}");
        }
    }

    #[test]
    fn a_wrapped_file_is_read_back_and_an_endless_name_is_not() {
        let read = |name: &str| {
            let ([before, after], mut found) = (wrapping(Path::new(name), 3).unwrap(), String::new());
            let archive = [before.as_slice(), b"abc", &after].concat();
            walk(archive.as_slice(), |entry, _| entry.read_to_string(&mut found).map(drop)).ok().map(|()| found)
        };
        assert_eq!([read(&"é".repeat(100)).as_deref(), read(&"a".repeat(20_000)).as_deref()], [Some("abc"), None]);
    }
}
