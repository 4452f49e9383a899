//! Digests, and the HMACs that are built on them.

use hmac::digest::{Digest, DynDigest, common::BlockSizeUser};
use hmac::{KeyInit, Mac, SimpleHmac};
use shake::ExtendableOutput;

pub struct Algorithm {
    pub name: &'static str,
    /// Makes a hasher, for data that comes in pieces.
    pub start: fn() -> Box<dyn DynDigest + Send>,
    /// Takes the key and the data.
    pub hmac: fn(&[u8], &[u8]) -> Vec<u8>,
    /// Takes the password, the salt and the number of rounds, and fills the key.
    pub pbkdf2: fn(&[u8], &[u8], u32, &mut [u8]),
}

const fn of<D: Clone + Digest + DynDigest + BlockSizeUser + Send + 'static>(
    name: &'static str,
) -> Algorithm {
    Algorithm {
        name,
        start: || Box::new(<D as Digest>::new()),
        hmac: |key, data| {
            let mac =
                SimpleHmac::<D>::new_from_slice(key).expect("an HMAC takes a key of any length");
            mac.chain_update(data).finalize().into_bytes().to_vec()
        },
        pbkdf2: |password, salt, rounds, key| {
            pbkdf2::pbkdf2::<SimpleHmac<D>>(password, salt, rounds, key)
                .expect("an HMAC takes a key of any length")
        },
    }
}

pub fn shake128(data: &[u8], digest: &mut [u8]) {
    shake::Shake128::digest_xof(data, digest);
}

pub fn shake256(data: &[u8], digest: &mut [u8]) {
    shake::Shake256::digest_xof(data, digest);
}

pub static ALGORITHMS: [Algorithm; 20] = [
    of::<md2::Md2>("md2"),
    of::<md4::Md4>("md4"),
    of::<md5::Md5>("md5"),
    of::<sha1::Sha1>("sha1"),
    of::<sha2::Sha224>("sha224"),
    of::<sha2::Sha256>("sha256"),
    of::<sha2::Sha384>("sha384"),
    of::<sha2::Sha512>("sha512"),
    of::<sha2::Sha512_224>("sha512_224"),
    of::<sha2::Sha512_256>("sha512_256"),
    of::<sha3::Sha3_224>("sha3_224"),
    of::<sha3::Sha3_256>("sha3_256"),
    of::<sha3::Sha3_384>("sha3_384"),
    of::<sha3::Sha3_512>("sha3_512"),
    of::<blake2::Blake2b512>("blake2b512"),
    of::<blake2::Blake2s256>("blake2s256"),
    of::<ripemd::Ripemd160>("ripemd160"),
    of::<sm3::Sm3>("sm3"),
    of::<whirlpool::Whirlpool>("whirlpool"),
    of::<gost94::Gost94CryptoPro>("gost"),
];

impl Algorithm {
    pub fn named(name: &str) -> Option<&'static Algorithm> {
        ALGORITHMS.iter().find(|algorithm| algorithm.name == name)
    }

    pub fn digest(&self, data: &[u8]) -> Vec<u8> {
        let mut hasher = (self.start)();
        hasher.update(data);
        let mut digest = vec![0; hasher.output_size()];
        hasher
            .finalize_into_reset(&mut digest)
            .expect("the buffer has the output's size");
        digest
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::library::codec::to_hex;

    #[test]
    fn digests_and_hmacs_match_their_published_vectors() {
        let md5 = Algorithm::named("md5").unwrap();
        assert_eq!(
            to_hex(&md5.digest(b"abc")),
            "900150983cd24fb0d6963f7d28e17f72"
        );
        assert_eq!(
            to_hex(&(md5.hmac)(b"Jefe", b"what do ya want for nothing?")),
            "750c783e6ab0b503eaa86e310a5db738"
        );
    }
}
