//! Turning a folder into an archive, and an archive into files. Everything here blocks.

use std::collections::BTreeSet;
use std::fs::File;
use std::io::{self, BufReader, BufWriter, Read, Seek};
use std::path::{Path, PathBuf};
use std::time::UNIX_EPOCH;

use ignore::WalkBuilder;
use landfall_core::archive::{self, inner_path, link_target};
use landfall_core::fault::Fault;

const TAR_TRAILER: u64 = 1024;

pub struct Packed {
    /// A temporary file, so that its size is known and a transfer can be repeated.
    pub archive: File,
    pub paths: Vec<PathBuf>,
    pub warnings: Vec<String>,
}

#[derive(Default)]
pub struct Unpacked {
    pub files: usize,
    /// Those of the wanted paths that the archive has.
    pub paths: Vec<String>,
    pub warnings: Vec<String>,
}

/// Packs one file, or a folder's content without `.git` and what Git would ignore.
pub fn pack(source: &Path, limit: u64) -> Result<Packed, Fault> {
    let failed = |path: &Path, error: &dyn std::fmt::Display| {
        Fault::new(format!("it cannot be sent: {error}")).in_file(path.display().to_string())
    };
    let too_large = |path: &Path| {
        let why = format!("with {}, it is past the server's limit of {} MB", path.display(), limit >> 20);
        failed(source, &why).with_hint("name large files in .gitignore")
    };
    let root = source.canonicalize().map_err(|error| failed(source, &error))?;
    let base = root.parent().filter(|_| !root.is_dir()).unwrap_or(&root);
    let mut builder = tar::Builder::new(BufWriter::new(tempfile::tempfile().map_err(|error| failed(source, &error))?));
    builder.follow_symlinks(false);
    builder.sparse(false);
    let (mut paths, mut warnings, mut size) = (Vec::new(), Vec::new(), 0);
    let mut walk = WalkBuilder::new(&root);
    walk.hidden(false)
        .ignore(false)
        .require_git(false)
        .sort_by_file_name(Ord::cmp)
        .filter_entry(|entry| entry.file_name() != ".git");
    // Outside a repository, a `.gitignore` further up is about something else.
    let repository = root.ancestors().position(|folder| folder.join(".git").exists());
    walk.parents(repository.is_some());
    // The walker passes over patterns that it cannot read, and one of them may be what keeps a secret from being sent.
    let check_patterns = |folder: &Path| {
        let file = folder.join(".gitignore");
        let read = if file.is_file() { std::fs::read_to_string(&file).map(drop) } else { Ok(()) };
        read.map_err(|error| failed(&file, &error).with_hint("save it as UTF-8"))
    };
    root.ancestors().take(repository.map_or(0, |depth| depth + 1)).try_for_each(check_patterns)?;
    for entry in walk.build() {
        let entry = entry.map_err(|error| failed(source, &error))?;
        check_patterns(entry.path())?;
        entry.error().map_or(Ok(()), |error| Err(failed(source, error)))?;
        let (path, metadata) = (
            entry.path().strip_prefix(base).unwrap_or(entry.path()),
            entry.metadata().map_err(|error| failed(source, &error))?,
        );
        let is_inner_link =
            || std::fs::read_link(entry.path()).is_ok_and(|target| link_target(path, &target).is_some());
        if path.as_os_str().is_empty() {
            continue;
        } else if !metadata.is_file() && !metadata.is_dir() && !is_inner_link() {
            warnings.push(format!(
                "{} is not sent: it is a special file, or a link that leaves the folder",
                path.display()
            ));
            continue;
        }
        // Checked before and after, so that a huge file is not copied, and tar's headers and padding count.
        if metadata.is_file() && size + metadata.len() > limit {
            return Err(too_large(path));
        }
        let appended = if metadata.is_dir() {
            // A read-only folder could not be filled.
            let mut header = tar::Header::new_gnu();
            header.set_metadata(&metadata);
            header.set_mode(0o755);
            builder.append_data(&mut header, path, io::empty())
        } else {
            builder.append_path_with_name(entry.path(), path)
        };
        size = appended
            .and_then(|()| builder.get_mut().stream_position())
            .map_err(|error| failed(entry.path(), &error))?;
        if size + TAR_TRAILER > limit {
            return Err(too_large(path));
        }
        paths.push(path.to_owned());
    }
    if paths.is_empty() {
        warnings.push(format!("nothing is sent: {} is empty, or .gitignore names all of it", source.display()));
    }
    let archive =
        builder.into_inner().and_then(|writer| Ok(writer.into_inner()?)).map_err(|error| failed(source, &error))?;
    Ok(Packed { archive, paths, warnings })
}

/// Unpacks what lies under the `wanted` paths. The job wrote the archive, so it may try to overwrite anything else.
pub fn unpack(mut archive: impl Read + Seek, names: &[String], folder: &Path) -> io::Result<Unpacked> {
    let wanted: Vec<PathBuf> = names.iter().filter_map(|path| inner_path(Path::new(path))).collect();
    let is_wanted = |path: &PathBuf| {
        wanted.iter().any(|root| path.starts_with(root)) && path.iter().all(|part| !part.eq_ignore_ascii_case(".git"))
    };
    let is_behind_a_link = |path: &Path| {
        path.ancestors().skip(1).any(|part| !part.as_os_str().is_empty() && folder.join(part).is_symlink())
    };
    let is_newer_here = |path: &Path, header: &tar::Header| {
        let age =
            folder.join(path).symlink_metadata().and_then(|it| it.modified()).map(|it| it.duration_since(UNIX_EPOCH));
        matches!((age, header.mtime()), (Ok(Ok(own)), Ok(theirs)) if own.as_secs() > theirs)
    };
    let (mut unpacked, mut seen) = (Unpacked::default(), BTreeSet::new());
    archive.rewind()?;
    std::fs::create_dir_all(folder)?;
    archive::walk(BufReader::new(archive), |entry, place| {
        match place {
            Err(why) => unpacked.warnings.push(format!("{why}, and is left out")),
            Ok(place) if !is_wanted(&place.path) || !place.target.as_ref().is_none_or(is_wanted) => {
                unpacked
                    .warnings
                    .push(format!("{:?} is outside what was asked for, or leads there, and is left out", place.path));
            }
            Ok(place) if is_behind_a_link(&place.path) => {
                let why = format!(
                    "{:?} would be written through a link; pass --to with the folder that it leads to",
                    place.path
                );
                return Err(io::Error::other(why));
            }
            // Paths that overlap bring a file twice.
            Ok(place) if !seen.insert(place.path.clone()) => {}
            Ok(place) if entry.header().entry_type().is_dir() => std::fs::create_dir_all(folder.join(place.path))?,
            Ok(place) if is_newer_here(&place.path, entry.header()) => {
                unpacked
                    .warnings
                    .push(format!("{:?} is newer here, and stays; --to saves the job's elsewhere", place.path));
            }
            Ok(place) => {
                // The library replaces a file, but not with a hard link.
                if entry.header().entry_type().is_hard_link() {
                    let _ = std::fs::remove_file(folder.join(place.path));
                }
                entry.set_mask(0o022);
                unpacked.files += usize::from(entry.unpack_in(folder)?);
            }
        }
        Ok(())
    })?;
    for name in names {
        match inner_path(Path::new(name)).is_some_and(|root| seen.iter().any(|path| path.starts_with(&root))) {
            true => unpacked.paths.push(name.clone()),
            false => unpacked.warnings.push(format!("the job has kept no {name}")),
        }
    }
    Ok(unpacked)
}

#[cfg(test)]
#[cfg(unix)]
mod tests {
    use std::os::unix::fs::symlink;

    use tempfile::TempDir;

    use super::*;

    fn folder(files: &[(&str, &str)]) -> TempDir {
        let folder = TempDir::new().unwrap();
        for (name, text) in files {
            let path = folder.path().join(name);
            std::fs::create_dir_all(path.parent().unwrap()).unwrap();
            std::fs::write(path, text).unwrap();
        }
        folder
    }

    #[test]
    fn what_git_would_ignore_is_not_sent_however_the_file_was_saved() {
        for patterns in [".env\ndata/\n", "\u{feff}.env\r\n\r\ndata/"] {
            let source = folder(&[
                (".gitignore", patterns),
                (".env", ""),
                (".git/config", ""),
                ("data/a", ""),
                ("src/.keep", ""),
            ]);
            symlink("/etc/passwd", source.path().join("out")).unwrap();
            symlink("../.gitignore", source.path().join("src/in")).unwrap();
            let packed = pack(source.path(), 1 << 20).unwrap();
            assert_eq!(
                (packed.paths, packed.warnings.len()),
                ([".gitignore", "src", "src/.keep", "src/in"].map(PathBuf::from).into(), 1)
            );
            assert!(pack(source.path(), 1000).err().unwrap().message.contains("limit"));
        }
        let utf_16 = folder(&[(".env", "")]);
        std::fs::write(utf_16.path().join(".gitignore"), b"\xff\xfe.\0e\0n\0v\0\r\0\n\0").unwrap();
        assert!(pack(utf_16.path(), 1 << 20).err().unwrap().to_string().contains(".gitignore"));
    }

    #[test]
    fn the_limit_is_on_the_archive_as_the_server_counts_it() {
        let source = folder(&[("a", "1"), (&"long".repeat(40), "2")]);
        let size = pack(source.path(), u64::MAX).unwrap().archive.metadata().unwrap().len();
        assert!(pack(source.path(), size).is_ok());
        assert!(pack(source.path(), size - 1).err().unwrap().message.contains("limit"));
    }

    #[test]
    fn a_result_changes_nothing_but_what_was_asked_for() {
        let source = folder(&[("results/a", "new"), ("train.py", "evil")]);
        symlink("../train.py", source.path().join("results/link")).unwrap();
        let (archive, home) =
            (pack(source.path(), 1 << 20).unwrap().archive, folder(&[("results/a", "old"), ("train.py", "mine")]));
        let touch = |time| File::open(home.path().join("results/a")).unwrap().set_modified(time).unwrap();
        touch(std::time::SystemTime::now() + std::time::Duration::from_secs(5));
        let spared = unpack(&archive, &["results/a".to_owned(), "b".to_owned()], home.path()).unwrap();
        assert!(spared.files == 0 && spared.paths == ["results/a"] && spared.warnings.concat().contains("newer here"));
        touch(UNIX_EPOCH);
        let unpacked = unpack(&archive, &["./results/".to_owned()], home.path()).unwrap();
        let read = |name| std::fs::read_to_string(home.path().join(name)).unwrap_or_default();
        assert_eq!(
            (["results/a", "train.py", "results/link"].map(read), unpacked.warnings.len()),
            (["new", "mine", ""].map(String::from), 2)
        );

        let linked = folder(&[("src/a", "mine")]);
        symlink("src", linked.path().join("results")).unwrap();
        assert!(unpack(&archive, &["results".to_owned()], linked.path()).is_err());
    }
}
