//! A CONNECT proxy, and a TLS server whose certificate comes from a private CA.

use std::{
    io,
    sync::{Arc, Mutex},
};

use base64::prelude::{BASE64_STANDARD, Engine};
use rcgen::{BasicConstraints, CertificateParams, CertifiedIssuer, IsCa, KeyPair};
use tokio::{
    io::{AsyncReadExt, AsyncWriteExt, copy_bidirectional},
    net::{TcpListener, TcpStream},
};
use tokio_rustls::{TlsAcceptor, rustls};

/// These names cannot resolve, so only the proxy reaches them.
pub const ENDPOINT: &str = "https://chat.invalid/mcp/v1";
pub const TOKEN_ORIGIN: &str = "https://token.invalid";

pub struct Proxy {
    pub address: String,
    pub ca_pem: String,
    /// The TLS server's own loopback address.
    pub tls_address: String,
    targets: Arc<Mutex<Vec<String>>>,
}

impl Proxy {
    /// Every tunnel leads through TLS to the server at `upstream_url`. `user_info` is the
    /// `user:password` that the proxy requires, if any.
    pub async fn start(upstream_url: &str, user_info: Option<&str>) -> Self {
        let (tls_address, ca_pem) = start_tls_server(upstream_url).await;
        let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
        let address = listener.local_addr().unwrap().to_string();
        let proxy = Self { address, ca_pem, tls_address, targets: Arc::default() };

        let authorization = user_info.map(|it| format!("Basic {}\r\n", BASE64_STANDARD.encode(it)));
        let (targets, tls_address) = (Arc::clone(&proxy.targets), proxy.tls_address.clone());
        tokio::spawn(async move {
            while let Ok((mut socket, _)) = listener.accept().await {
                let head = read_head(&mut socket).await?;
                let target = head.strip_prefix("CONNECT ").unwrap().split(' ').next().unwrap();
                targets.lock().unwrap().push(target.to_owned());
                if authorization.as_ref().is_some_and(|expected| !head.contains(expected)) {
                    socket.write_all(b"HTTP/1.1 407 Proxy Authentication Required\r\n\r\n").await?;
                    continue;
                }

                let mut server = TcpStream::connect(&tls_address).await?;
                socket.write_all(b"HTTP/1.1 200 Connection established\r\n\r\n").await?;
                tokio::spawn(async move { copy_bidirectional(&mut socket, &mut server).await });
            }
            io::Result::Ok(())
        });
        proxy
    }

    /// The `host:port` of each CONNECT request.
    pub fn get_targets(&self) -> Vec<String> {
        self.targets.lock().unwrap().clone()
    }
}

async fn read_head(socket: &mut TcpStream) -> io::Result<String> {
    let mut head = String::new();
    while !head.ends_with("\r\n\r\n") {
        head.push(socket.read_u8().await?.into());
    }
    Ok(head)
}

/// Returns the server's address and its CA's certificate.
async fn start_tls_server(upstream_url: &str) -> (String, String) {
    let mut ca_params = CertificateParams::default();
    ca_params.is_ca = IsCa::Ca(BasicConstraints::Unconstrained);
    ca_params.distinguished_name.push(rcgen::DnType::CommonName, "Private CA");
    let ca = CertifiedIssuer::self_signed(ca_params, KeyPair::generate().unwrap()).unwrap();
    let names = ["chat.invalid", "token.invalid", "127.0.0.1"].map(String::from);
    let key = KeyPair::generate().unwrap();
    let certificate = CertificateParams::new(names).unwrap().signed_by(&key, &ca).unwrap();

    let provider = rustls::crypto::aws_lc_rs::default_provider().into();
    let config = rustls::ServerConfig::builder_with_provider(provider)
        .with_safe_default_protocol_versions()
        .unwrap()
        .with_no_client_auth()
        .with_single_cert(vec![certificate.der().clone()], key.serialize_der().try_into().unwrap());
    let acceptor = TlsAcceptor::from(Arc::new(config.unwrap()));

    let upstream = upstream_url.split('/').nth(2).unwrap().to_owned();
    let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
    let address = listener.local_addr().unwrap().to_string();
    tokio::spawn(async move {
        while let Ok((socket, _)) = listener.accept().await {
            let (handshake, upstream) = (acceptor.accept(socket), upstream.clone());
            tokio::spawn(async move {
                let mut client = handshake.await?;
                copy_bidirectional(&mut client, &mut TcpStream::connect(upstream).await?).await
            });
        }
    });
    (address, ca.pem())
}
