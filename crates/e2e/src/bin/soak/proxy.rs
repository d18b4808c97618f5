//! One process's way to the API server, which can be cut.

use std::{
    io,
    net::{Ipv4Addr, SocketAddr},
};

use tokio::{
    io::copy_bidirectional,
    net::{TcpListener, TcpStream},
    sync::watch,
    task::JoinSet,
};

/// Dropping it closes its port and its connections.
pub struct Proxy {
    pub address: SocketAddr,
    is_cut: watch::Sender<bool>,
}

impl Proxy {
    pub async fn start(server: SocketAddr) -> io::Result<Self> {
        let listener = TcpListener::bind((Ipv4Addr::LOCALHOST, 0)).await?;
        let (address, (is_cut, changes)) = (listener.local_addr()?, watch::channel(false));
        tokio::spawn(serve(listener, server, changes));
        Ok(Self { address, is_cut })
    }

    /// While it is cut, it closes every connection, old or new.
    pub fn set_cut(&self, is_cut: bool) {
        self.is_cut.send_replace(is_cut);
    }

    pub fn is_cut(&self) -> bool {
        *self.is_cut.borrow()
    }
}

async fn serve(listener: TcpListener, server: SocketAddr, mut is_cut: watch::Receiver<bool>) {
    let mut connections = JoinSet::new();
    loop {
        tokio::select! {
            accepted = listener.accept() => {
                if let (Ok((client, _)), false) = (accepted, *is_cut.borrow()) {
                    connections.spawn(forward(client, server));
                }
            }
            changed = is_cut.changed() => match changed {
                Ok(()) if *is_cut.borrow() => connections.abort_all(),
                Ok(()) => {}
                Err(_) => return,
            },
            Some(_) = connections.join_next() => {}
        }
    }
}

async fn forward(mut client: TcpStream, server: SocketAddr) -> io::Result<()> {
    let mut server = TcpStream::connect(server).await?;
    client.set_nodelay(true)?;
    server.set_nodelay(true)?;
    copy_bidirectional(&mut client, &mut server).await.map(drop)
}
