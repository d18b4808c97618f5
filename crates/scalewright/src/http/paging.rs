//! Reading a list that comes in pages.

use std::{collections::HashSet, hash::Hash};

use crate::{Error, ErrorKind, Result};

const MOST_PAGES: usize = 2_000;

/// Reads every page of a list, or fails as a whole: part of a list would read as missing machines.
///
/// `fetch` gets `None` for the first page. It returns the page's items, and the cursor of the next
/// page if there is one. A cursor may be a page number or the cloud's own token.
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
/// Fails when a page does, when a cursor comes round again, or after 2,000 pages.
pub async fn all_pages<Item, Cursor, Page>(
    mut fetch: impl FnMut(Option<Cursor>) -> Page,
) -> Result<Vec<Item>>
where
    Cursor: Clone + Eq + Hash,
    Page: Future<Output = Result<(Vec<Item>, Option<Cursor>)>>,
{
    let (mut all, mut cursor, mut seen) = (Vec::new(), None, HashSet::new());
    for _ in 0..MOST_PAGES {
        let (items, next) = fetch(cursor).await?;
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
    Err(Error::new(
        ErrorKind::Other,
        format!("the list has not ended after {MOST_PAGES} pages"),
    ))
}
