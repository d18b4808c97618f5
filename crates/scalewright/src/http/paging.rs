//! Reading a list that comes in pages.

use std::{cell::Cell, collections::HashSet, hash::Hash};

use crate::{Error, ErrorKind, Result};

const MOST_PAGES: usize = 2_000;
const MOST_ITEMS: usize = 500_000;
const MOST_BYTES: usize = 256 << 20;

tokio::task_local! {
    /// The size of the answers that the current page took.
    static PAGE_BYTES: Cell<usize>;
}

/// Counts an answer toward the list that is being read, if there is one.
pub(super) fn count_bytes(count: usize) {
    let _ = PAGE_BYTES.try_with(|bytes| bytes.set(bytes.get().saturating_add(count)));
}

/// Reads every page of a list, or fails as a whole: part of a list would read as missing machines.
///
/// `fetch` gets `None` for the first page. It returns the page's items, and the cursor of the next
/// page if there is one. Where pages are offsets into a list that changes, use
/// [`numbered_pages`](super::numbered_pages).
///
/// ```
/// # #[tokio::main(flavor = "current_thread")]
/// # async fn main() -> scalewright::Result<()> {
/// let items = scalewright::http::all_pages(|page: Option<u32>| async move {
///     let page = page.unwrap_or(1);
///     Ok((vec![page * 10], (page < 3).then_some(page + 1)))
/// });
/// assert_eq!(items.await?, [10, 20, 30]);
/// # Ok(())
/// # }
/// ```
///
/// # Errors
///
/// Fails when a page does, when a cursor comes round again, or after 2,000 pages, 500,000 items
/// or 256 MiB of answers.
pub async fn all_pages<Item, Cursor, Page>(
    mut fetch: impl FnMut(Option<Cursor>) -> Page,
) -> Result<Vec<Item>>
where
    Cursor: Clone + Eq + Hash,
    Page: Future<Output = Result<(Vec<Item>, Option<Cursor>)>>,
{
    let (mut all, mut cursor, mut seen) = (Vec::new(), None, HashSet::new());
    let mut allowance = Allowance::default();
    loop {
        let (items, next) = allowance.read(fetch(cursor)).await?;
        allowance.check_items(all.len() + items.len())?;
        all.extend(items);
        let Some(next) = next else { return Ok(all) };
        if !seen.insert(next.clone()) {
            return Err(Error::new(
                ErrorKind::Other,
                "the list's pages go round in a circle",
            ));
        }
        cursor = Some(next);
    }
}

/// What one list has used of its limits.
#[derive(Default)]
pub(super) struct Allowance {
    pages: usize,
    bytes: usize,
}

impl Allowance {
    pub async fn read<T>(&mut self, page: impl Future<Output = Result<T>>) -> Result<T> {
        if self.pages == MOST_PAGES {
            let message = format!("the list has not ended after {MOST_PAGES} pages");
            return Err(Error::new(ErrorKind::Other, message));
        }
        let measured = async { (page.await, PAGE_BYTES.with(Cell::get)) };
        let (page, bytes) = PAGE_BYTES.scope(Cell::new(0), measured).await;
        self.pages += 1;
        self.bytes += bytes;
        page
    }

    pub fn check_items(&self, count: usize) -> Result<()> {
        if self.bytes <= MOST_BYTES && count <= MOST_ITEMS {
            return Ok(());
        }
        let message = format!(
            "the list is too long: it has over {MOST_ITEMS} items or {} MiB",
            MOST_BYTES >> 20
        );
        Err(Error::new(ErrorKind::Other, message))
    }
}
