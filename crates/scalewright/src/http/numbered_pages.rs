//! Reading a list whose pages are offsets into live data.

use std::{collections::HashSet, hash::Hash};

use super::paging::Allowance;
use crate::{Error, ErrorKind, Result};

const LARGEST_PAGE: usize = 10_000;

/// One page of a list that is paged by number and size.
#[derive(Clone, Debug)]
pub struct NumberedPage<T> {
    /// What is on this page.
    pub items: Vec<T>,
    /// How many items the whole list had when this page was read.
    pub total: usize,
}

/// Reads a list that is paged by number and size, and returns each item once.
///
/// A delete between two requests moves every later item forward, and would hide one that exists.
/// So the sizes are chosen to make each page overlap the last. An item that is on both proves that
/// none was skipped, however busy the account is.
///
/// `fetch` gets the page's number, from 1, and its size, up to `largest`. `key` identifies an item.
///
/// ```
/// use scalewright::http::{NumberedPage, numbered_pages};
///
/// # #[tokio::main(flavor = "current_thread")]
/// # async fn main() -> scalewright::Result<()> {
/// let fetch = |number: usize, size: usize| async move {
///     let items = (0..450).skip((number - 1) * size).take(size).collect();
///     Ok(NumberedPage { items, total: 450 })
/// };
/// assert_eq!(numbered_pages(200, |id: &u32| *id, fetch).await?.len(), 450);
/// # Ok(())
/// # }
/// ```
///
/// # Errors
///
/// Fails when a page does, when items are missing all the same, and at the limits of
/// [`all_pages`](super::all_pages).
pub async fn numbered_pages<T, K, F>(
    mut largest: usize,
    key: impl Fn(&T) -> K,
    mut fetch: impl FnMut(usize, usize) -> F,
) -> Result<Vec<T>>
where
    K: Eq + Hash,
    F: Future<Output = Result<NumberedPage<T>>>,
{
    let (mut all, mut seen, mut allowance) = (Vec::new(), HashSet::new(), Allowance::default());
    let (mut read_to, mut misses, mut least_total) = (0usize, 0, usize::MAX);
    largest = largest.clamp(1, LARGEST_PAGE);
    let mut needed_overlap = 0;
    loop {
        let overlap = (largest / 40)
            .max(needed_overlap)
            .max(1)
            .saturating_mul(4usize.saturating_pow(misses));
        let (start, size) = match window(read_to.saturating_sub(overlap), largest) {
            // Pages of two or three cannot always overlap. The count below then has to do.
            (start, size) if misses == 0 && start + size <= read_to => window(read_to, largest),
            window => window,
        };
        let page = allowance.read(fetch(start / size + 1, size)).await?;
        let end = start + page.items.len();
        let is_last = end >= page.total;
        if (1..read_to).contains(&start) && !page.items.iter().any(|it| seen.contains(&key(it))) {
            misses += 1;
            continue;
        }
        if start == read_to && start > 0 && page.total < least_total {
            return Err(changed());
        }
        if !is_last && page.items.len() < size {
            if start > 0 || page.items.is_empty() {
                return Err(changed());
            }
            // The cloud has a lower limit of its own.
            largest = page.items.len();
        }
        if misses > 0 {
            // Starting small again could lose as much ground on each page as the last one gained.
            needed_overlap = overlap.min(largest / 4);
        }
        (read_to, misses, least_total) = (end, 0, least_total.min(page.total));
        all.extend(page.items.into_iter().filter(|it| seen.insert(key(it))));
        allowance.check_items(all.len())?;
        if is_last {
            // Overlaps prove nothing where the order changes from one request to the next.
            return (all.len() >= least_total)
                .then_some(all)
                .ok_or_else(changed);
        }
    }
}

/// The start and size of the page that holds `position` and reaches furthest beyond it.
fn window(position: usize, largest: usize) -> (usize, usize) {
    let windows = (largest.div_ceil(2)..=largest).map(|size| (position / size * size, size));
    let furthest = windows.max_by_key(|(start, size)| start + size);
    furthest.unwrap_or((0, 1))
}

fn changed() -> Error {
    let problem = "the list changed while it was being read";
    Error::new(ErrorKind::Unavailable, problem)
}

#[cfg(test)]
mod tests {
    use std::cell::RefCell;

    use proptest::prelude::*;

    use super::*;

    /// Reads `list` with pages of at most `cap`, and calls `change` after each request.
    fn read(
        list: &mut Vec<u32>,
        cap: usize,
        mut change: impl FnMut(&mut Vec<u32>),
    ) -> (Result<Vec<u32>>, usize) {
        let requests = RefCell::new(0);
        let fetch = |number: usize, size: usize| {
            let size = size.min(cap);
            let items = list.iter().skip((number - 1) * size).take(size).copied();
            let page = NumberedPage {
                items: items.collect(),
                total: list.len(),
            };
            change(list);
            *requests.borrow_mut() += 1;
            async { Ok(page) }
        };
        let reading = numbered_pages(200, |id| *id, fetch);
        let result = futures_util::FutureExt::now_or_never(reading).unwrap();
        (result, requests.into_inner())
    }

    #[test]
    fn a_quiet_list_costs_little_more_than_its_pages_whatever_their_size() {
        for (count, cap, most) in [
            (0, 200, 1),
            (200, 200, 1),
            (5000, 200, 28),
            (7, 1, 7),
            (9, 2, 9),
        ] {
            let mut list = Vec::from_iter(0..count);
            let (found, requests) = read(&mut list, cap, |_| {});
            assert_eq!(found.unwrap(), list);
            assert!(requests <= most, "{requests} requests for {count}");
        }
    }

    #[test]
    fn pages_too_small_to_overlap_fail_rather_than_skip() {
        let mut list = Vec::from_iter(0..6);
        let (found, _) = read(&mut list, 1, |list| list.retain(|id| *id != 0));
        assert_eq!(found.unwrap_err().kind(), ErrorKind::Unavailable);
    }

    #[test]
    fn an_order_that_keeps_changing_fails() {
        let mut list = Vec::from_iter(0..1000);
        let mut random = fastrand::Rng::with_seed(1);
        let (found, _) = read(&mut list, 200, |list| random.shuffle(list));
        assert_eq!(found.unwrap_err().kind(), ErrorKind::Unavailable);
    }

    #[test]
    fn a_list_that_is_replaced_as_fast_as_it_shrinks_ends_in_few_requests() {
        let (mut list, mut next) = (Vec::from_iter(0..975), 975);
        let mut random = fastrand::Rng::with_seed(4_553_859_531_443_266_721);
        let (found, requests) = read(&mut list, 200, |list| {
            for _ in 0..33 {
                list.remove(random.usize(..list.len()));
            }
            list.extend(next..next + 37);
            next += 37;
        });
        let found = found.unwrap();
        assert!(list.iter().all(|id| *id >= 975 || found.contains(id)));
        assert!(requests <= 20, "{requests} requests");
    }

    proptest! {
        #[test]
        fn creates_and_deletes_hide_nothing_that_stays(
            count in 0..1500u32, creates in 0..40u32, deletes in 0..40usize, seed: u64,
        ) {
            let (mut list, mut next) = (Vec::from_iter(0..count), count);
            let mut random = fastrand::Rng::with_seed(seed);
            let (found, _) = read(&mut list, 200, |list| {
                for _ in 0..deletes.min(list.len()) {
                    list.remove(random.usize(..list.len()));
                }
                list.extend(next..next + creates);
                next += creates;
            });
            let found = HashSet::<_>::from_iter(found.unwrap());
            prop_assert!(list.iter().filter(|id| **id < count).all(|id| found.contains(id)));
        }
    }
}
