//! Walks folders and archives, and yields the files in them.

use std::io::{self, BufReader, ErrorKind, Read};
use std::path::Path;

use anyhow::{Context, Error, Result, anyhow, ensure};
use walkdir::WalkDir;
use zip::ZipArchive;

use super::blob::{Blob, BlobReader};
use super::entry::{Entry, Unpacking};

const MAX_NESTING: usize = 4;
const TAR_BLOCK: u64 = 512;

/// One thing that a walk finds.
pub enum Found {
    /// A file that is not an archive. `named` is set if the user named it, and not a folder or archive that holds it.
    File {
        entry: Entry,
        named: bool,
    },
    /// A hidden file or folder, or something that is not a regular file.
    Other,
    Unreadable {
        name: String,
        cause: Error,
    },
}

type Visit<'a> = &'a mut dyn FnMut(Found) -> Result<()>;

/// Visits every file of `source`, in a fixed order, but stays out of the folder `avoid`. Fails only if `visit` does.
pub fn walk(source: &Path, avoid: &Path, visit: Visit) -> Result<()> {
    let name = |path: &Path| path.display().to_string();
    if !source.is_dir() {
        return open(name(source), Blob::open(source).map_err(Error::from), true, 0, visit);
    }
    let avoid = avoid.canonicalize().ok();
    let mut items = WalkDir::new(source).follow_links(true).sort_by_file_name().into_iter();
    while let Some(item) = items.next() {
        let item = match item {
            Ok(item) => item,
            Err(error) if error.loop_ancestor().is_some() => continue,
            Err(error) => {
                let cause = error.io_error().map_or_else(|| anyhow!("{error}"), |cause| anyhow!("{cause}"));
                visit(Found::Unreadable { name: name(error.path().unwrap_or(source)), cause })?;
                continue;
            }
        };
        let hidden = item.depth() > 0 && is_hidden(&item.file_name().to_string_lossy());
        if item.file_type().is_dir() {
            if hidden || item.path().canonicalize().ok() == avoid {
                items.skip_current_dir();
                visit(Found::Other)?;
            }
        } else if hidden || !item.file_type().is_file() {
            visit(Found::Other)?;
        } else {
            open(name(item.path()), Blob::open(item.path()).map_err(Error::from), false, 0, visit)?;
        }
    }
    Ok(())
}

/// As [`walk`], for a file that is not on disk.
pub fn walk_entry(entry: &Entry, visit: Visit) -> Result<()> {
    open(entry.name.clone(), entry.seekable().map_err(Error::from), true, 0, visit)
}

fn is_hidden(path: &str) -> bool {
    path.split('/').any(|part| part.starts_with('.') && !matches!(part, "." | ".."))
}

/// Visits one file, or its members if it is an archive.
fn open(name: String, blob: Result<Blob>, named: bool, depth: usize, visit: Visit) -> Result<()> {
    open_entry(name.clone(), blob.and_then(|blob| Entry::new(name, blob)), named, depth, visit)
}

fn open_entry(name: String, opened: Result<Entry>, named: bool, depth: usize, visit: Visit) -> Result<()> {
    let (archive, entry) = match opened.and_then(|entry| Ok((Archive::of(&entry, depth)?, entry))) {
        Ok(opened) => opened,
        Err(cause) => return visit(Found::Unreadable { name, cause }),
    };
    let Some(archive) = archive else { return visit(Found::File { entry, named }) };
    // Visits one member. Returns false once the allowance is used up, and the rest of the archive is then skipped.
    let mut member = |path: &str, blob: Option<Result<Blob>>| {
        let Some(blob) = blob else { return visit(Found::Other).map(|()| true) };
        let inner = format!("{name}/{}", path.trim_start_matches("./"));
        let opened = blob.and_then(|blob| Entry::within(Some(&entry), inner.clone(), blob));
        open_entry(inner, opened, false, depth + 1, visit)?;
        let Err(cause) = entry.allowance.check() else { return Ok(true) };
        let cause = Error::from(cause).context(format!("nothing after {path} was read"));
        visit(Found::Unreadable { name: name.clone(), cause }).map(|()| false)
    };
    match archive {
        Archive::Tar => {
            for item in tar::Archive::new(entry.open()).entries()? {
                let item = item.with_context(|| format!("{name} changed while it was read"))?;
                let (path, kind) =
                    (String::from_utf8_lossy(&item.path_bytes()).into_owned(), item.header().entry_type());
                if !kind.is_dir() {
                    let wanted = (kind.is_file() || kind.is_gnu_sparse()) && !is_hidden(&path);
                    let unpack = || {
                        // Only a sparse file unpacks to more bytes than the archive holds, so only it is charged here.
                        entry.allowance.spend(if kind.is_gnu_sparse() { item.size() } else { 0 })?;
                        copy_member(item.size(), item)
                    };
                    if !member(&path, wanted.then(unpack))? {
                        break;
                    }
                }
            }
        }
        Archive::Zip(mut zip) => {
            let paths: Vec<_> =
                zip.file_names_raw().map(|raw| String::from_utf8_lossy(raw).replace('\\', "/")).collect();
            for (index, path) in paths.iter().enumerate().filter(|(_, path)| !path.ends_with('/')) {
                let unpack = || {
                    let file = zip.by_index(index)?;
                    entry.allowance.spend(file.size())?;
                    copy_member(file.size(), Unpacking::new(file, "zip"))
                };
                if !member(path, (!is_hidden(path)).then(unpack))? {
                    break;
                }
            }
        }
    }
    Ok(())
}

/// Copies a member, and fails unless it has the size that the archive states, since limits are checked against that
/// size.
fn copy_member(stated: u64, content: impl Read) -> Result<Blob> {
    Blob::check_copy(stated)?;
    let blob = Blob::copy_of(content.take(stated + 1))?;
    ensure!(blob.size() == stated, "it is damaged: its size is not the one that the archive states");
    Ok(blob)
}

enum Archive {
    Tar,
    Zip(ZipArchive<BufReader<BlobReader>>),
}

impl Archive {
    /// Opens the entry as an archive, after checking that it is complete. `None` if it is not an archive.
    fn of(entry: &Entry, depth: usize) -> Result<Option<Archive>> {
        let head = entry.head(TAR_BLOCK)?;
        let is_tar = head.get(257..262) == Some(b"ustar") && head.contains(&0);
        if !is_tar && !head.starts_with(b"PK\x03\x04") && !head.starts_with(b"PK\x05\x06") {
            return Ok(None);
        }
        ensure!(depth < MAX_NESTING, "archives are nested more than {MAX_NESTING} deep");
        if is_tar {
            check_tar(entry).map_err(|error| match error.downcast_ref().map(io::Error::kind) {
                Some(ErrorKind::FileTooLarge) => error,
                _ => error.context("the archive is damaged or cut off"),
            })?;
            return Ok(Some(Archive::Tar));
        }
        let zip = ZipArchive::new(BufReader::new(entry.seekable()?.read_from(0)));
        let zip = zip.map_err(|error| anyhow!("the archive is damaged or cut off: {error}"))?;
        ensure!(!zip.has_duplicate_names(), "the archive holds two files of one name");
        Ok(Some(Archive::Zip(zip)))
    }
}

/// Reads the whole tar. The only checksum over its data comes at the very end, so no member can be trusted before that.
fn check_tar(entry: &Entry) -> Result<()> {
    let mut archive = tar::Archive::new(entry.open());
    for item in archive.entries()? {
        item?;
    }
    // A tar ends with two empty blocks, and the listing has read the first.
    let mut rest = archive.into_inner();
    ensure!(io::copy(&mut rest, &mut io::sink())? >= TAR_BLOCK, "its end is missing");
    Ok(())
}
