//! Listing, locking and durably replacing files on disk.

use std::fs::{self, File};
use std::io::{self, ErrorKind, Write};
use std::path::Path;

use anyhow::{Context, Result};

use crate::lake::layout::{DataFile, Day, Seal, Table, is_hidden};

/// The names in a folder, ascending; none if it is missing.
pub fn entries(folder: &Path) -> Result<Vec<String>> {
    let names = fs::read_dir(folder).and_then(|entries| {
        entries.map(|entry| Ok(entry?.file_name().to_string_lossy().into_owned())).collect::<Result<Vec<_>, _>>()
    });
    let mut names = match names {
        Err(error) if error.kind() == ErrorKind::NotFound => Vec::new(),
        names => names.with_context(|| format!("cannot read the folder {}", folder.display()))?,
    };
    names.sort_unstable();
    Ok(names)
}

/// The files of some tables, in one day or in all, by table and path.
pub fn list(root: &Path, tables: &[Table], day: Option<Day>) -> Result<Vec<DataFile>> {
    let mut files = Vec::new();
    for &table in tables {
        walk(&root.join(table.folder(day)), table, day, &mut files)?;
    }
    Ok(files)
}

fn walk(folder: &Path, table: Table, day: Option<Day>, files: &mut Vec<DataFile>) -> Result<()> {
    for name in entries(folder)?.iter().filter(|name| !is_hidden(name)) {
        let path = folder.join(name);
        if name.ends_with(".parquet") {
            files.push(DataFile { table, path, day, seal: Seal::in_file_name(name), object: None });
        } else if path.is_dir() {
            walk(&path, table, Day::in_folder_name(name).or(day), files)?;
        }
    }
    Ok(())
}

pub fn read_if_present(path: &Path) -> Result<Option<Vec<u8>>> {
    match fs::read(path) {
        Err(error) if error.kind() == ErrorKind::NotFound => Ok(None),
        read => read.map(Some).with_context(|| format!("cannot read {}", path.display())),
    }
}

pub fn lock_alone(path: &Path) -> Result<File> {
    let file = open_lock(path).with_context(|| format!("cannot write {}", path.display()))?;
    file.lock().with_context(|| format!("cannot lock {}", path.display()))?;
    Ok(file)
}

pub fn open_lock(path: &Path) -> io::Result<File> {
    File::options().read(true).write(true).create(true).truncate(false).open(path)
}

/// Replaces a file atomically: a crash leaves either the old content or the new.
pub fn replace_file(folder: &Path, name: &str, bytes: &[u8]) -> Result<()> {
    let path = folder.join(name);
    let replace = || -> io::Result<()> {
        // The default temporary file is private to its owner, and a lake is often shared.
        let file = tempfile::Builder::new().make_in(folder, |path| File::create_new(path))?;
        write_durably(file.as_file(), bytes)?;
        file.persist(&path)?;
        Ok(())
    };
    replace().with_context(|| format!("cannot write {}", path.display()))?;
    sync_folder(folder)
}

pub fn remove_file(path: &Path) -> Result<()> {
    ignore_missing(fs::remove_file(path)).with_context(|| format!("cannot delete {}", path.display()))
}

pub fn create_folder(folder: &Path) -> Result<()> {
    fs::create_dir_all(folder).with_context(|| format!("cannot create the folder {}", folder.display()))
}

pub fn write_durably(mut file: &File, bytes: &[u8]) -> io::Result<()> {
    file.write_all(bytes)?;
    file.sync_data()
}

pub fn sync_folder(folder: &Path) -> Result<()> {
    // Windows cannot open a folder as a file.
    if !cfg!(unix) {
        return Ok(());
    }
    ignore_missing(File::open(folder).and_then(|folder| folder.sync_all()))
        .with_context(|| format!("cannot sync {}", folder.display()))
}

pub fn ignore_missing(result: io::Result<()>) -> io::Result<()> {
    result.or_else(|error| if error.kind() == ErrorKind::NotFound { Ok(()) } else { Err(error) })
}
