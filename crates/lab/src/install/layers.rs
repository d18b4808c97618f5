//! An image's files as an index in memory. No name from a layer is ever used on the real disk.

use std::collections::BTreeMap;
use std::fs::File;
use std::io::{self, BufRead, BufReader, Read, Seek, SeekFrom};
use std::path::{Component, Path, PathBuf};

use anyhow::{Result, bail};
use tar::EntryType;

/// Linux's own limit.
const MOST_LINKS: usize = 40;

#[derive(Default)]
pub struct Filesystem {
    items: BTreeMap<PathBuf, Item>,
}

#[derive(Clone)]
enum Item {
    File {
        tar: PathBuf,
        offset: u64,
        bytes: u64,
    },
    Symlink(PathBuf),
    Other,
}

impl Filesystem {
    /// Lays a layer over the ones before it.
    pub fn add_layer(&mut self, layer: &Path) -> Result<()> {
        let tar = decompress(layer)?;
        // Kept apart until the end, because a whiteout hides only what lower layers hold.
        let mut added = BTreeMap::<PathBuf, Item>::new();
        for entry in tar::Archive::new(File::open(&tar)?).entries_with_seek()? {
            let entry = entry?;
            let path = normal(&entry.path()?);
            let name = path.file_name().unwrap_or_default().to_string_lossy();
            if name == ".wh..wh..opq" {
                let folder = path.parent().unwrap_or(&path);
                self.items
                    .retain(|lower, _| lower == folder || !lower.starts_with(folder));
                continue;
            }
            if let Some(hidden) = name.strip_prefix(".wh.") {
                self.remove(&path.with_file_name(hidden));
                continue;
            }
            let kind = entry.header().entry_type();
            let link = entry.link_name()?.unwrap_or_default();
            let item = match kind {
                EntryType::Regular => Item::File {
                    tar: tar.clone(),
                    offset: entry.raw_file_position(),
                    bytes: entry.size(),
                },
                EntryType::Symlink => Item::Symlink(link.into_owned()),
                EntryType::Link => {
                    let target = normal(&link);
                    added
                        .get(&target)
                        .or(self.items.get(&target))
                        .cloned()
                        .unwrap_or(Item::Other)
                }
                _ => Item::Other,
            };
            if kind != EntryType::Directory {
                self.remove(&path);
            }
            added.insert(path, item);
        }
        self.items.append(&mut added);
        Ok(())
    }

    /// The content of a file, following links within the image.
    pub fn open(&self, path: &Path) -> Result<impl Read + use<>> {
        let mut path = normal(path);
        for _ in 0..MOST_LINKS {
            if let Some(followed) = self.follow_first_link(&path) {
                path = followed;
                continue;
            }
            let Some(Item::File { tar, offset, bytes }) = self.items.get(&path) else {
                bail!("the image has no file /{}", path.display());
            };
            let mut file = File::open(tar)?;
            if offset.saturating_add(*bytes) > file.metadata()?.len() {
                bail!("its layer is cut short");
            }
            file.seek(SeekFrom::Start(*offset))?;
            return Ok(file.take(*bytes));
        }
        bail!("its links form a loop")
    }

    fn follow_first_link(&self, path: &Path) -> Option<PathBuf> {
        let mut folder = PathBuf::new();
        let mut rest = path.components();
        while let Some(part) = rest.next() {
            if let Some(Item::Symlink(target)) = self.items.get(&folder.join(part)) {
                return Some(normal(&folder.join(target).join(rest.as_path())));
            }
            folder.push(part);
        }
        None
    }

    /// Removes a path and everything below it, which sorts directly after it.
    fn remove(&mut self, path: &Path) {
        let after = self
            .items
            .range(path.to_owned()..)
            .map(|(lower, _)| lower.clone());
        for lower in after
            .take_while(|lower| lower.starts_with(path))
            .collect::<Vec<_>>()
        {
            self.items.remove(&lower);
        }
    }
}

/// The path from the image's root, where `..` goes no higher.
fn normal(path: &Path) -> PathBuf {
    let mut normal = PathBuf::new();
    for part in path.components() {
        match part {
            Component::Normal(name) => normal.push(name),
            Component::ParentDir => _ = normal.pop(),
            _ => {}
        }
    }
    normal
}

/// The layer as a plain tar file.
fn decompress(layer: &Path) -> io::Result<PathBuf> {
    let mut file = BufReader::new(File::open(layer)?);
    let mut content: Box<dyn Read> = match file.fill_buf()? {
        [0x1f, 0x8b, ..] => Box::new(flate2::bufread::MultiGzDecoder::new(file)),
        [0x28, 0xb5, 0x2f, 0xfd, ..] => Box::new(zstd::Decoder::with_buffer(file)?),
        _ => return Ok(layer.to_owned()),
    };
    let tar = layer.with_extension("tar");
    io::copy(&mut content, &mut File::create(&tar)?)?;
    Ok(tar)
}
