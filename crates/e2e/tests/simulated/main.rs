//! The providers against their simulators, whose inventory is the judge. Nothing is downloaded.

/// Makes two tests of each generic function, one for either type, on a paused clock.
macro_rules! for_both {
    ($one:ident: $first:ty, $other:ident: $second:ty; $($test:ident,)*) => {$(
        mod $test {
            #[tokio::test(start_paused = true)]
            async fn $one() {
                super::$test::<$first>().await;
            }

            #[tokio::test(start_paused = true)]
            async fn $other() {
                super::$test::<$second>().await;
            }
        }
    )*};
}

mod digitalocean;
mod fuzz_ids;
mod gce;
mod karpenter;
mod program;
mod samples;
mod smallest;
mod soak;
mod tutorial;

use std::time::Duration;

use axum::Router;
use tokio::{net::TcpListener, time::sleep};

/// On a paused clock, this takes no real time.
async fn seconds(count: u64) {
    sleep(Duration::from_secs(count)).await;
}

/// Serves on loopback, and gives the URL.
async fn serve(routes: Router) -> String {
    let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
    let url = format!("http://{}", listener.local_addr().unwrap());
    tokio::spawn(axum::serve(listener, routes).into_future());
    url
}
