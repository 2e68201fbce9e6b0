# The two file servers' sshds, their users, and the operator's ~/.ssh. Sourced by boot.sh.
# shellcheck shell=bash

# /etc is the lab's private copy. OpenSSH finds ~ in /etc/passwd, not in $HOME.
accounts() {
  sed -i -E "/^(sshd|plain|sudoer):/d; s|^root:.*|root:*:0:0:root:$HOME:/bin/bash|" /etc/passwd
  cat >>/etc/passwd <<END
sshd:*:4998:65534::/run/sshd:/bin/false
plain:*:4001:65534::/run/home/plain:/bin/bash
sudoer:*:4002:65534::/run/home/sudoer:/bin/bash
END
  rm -f /etc/sudoers
  install -m 440 /dev/stdin /etc/sudoers <<END
Defaults !pam_acct_mgmt, !pam_session, !pam_setcred, secure_path="/usr/local/bin:/usr/sbin:/usr/bin"
root ALL=(ALL) ALL
sudoer ALL=(ALL) NOPASSWD: ALL
END
  mkdir -p /run/sshd /run/home
}

operator_keys() {
  chmod 700 "$HOME/.ssh"
  ssh-keygen -q -t ed25519 -N '' -f "$HOME/.ssh/id_ed25519"
  install -m 644 "$HOME/.ssh/id_ed25519.pub" /etc/lab_authorized_keys
  cat >"$HOME/.ssh/config" <<END
Host 127.0.0.1 127.0.0.2 127.0.0.3 localhost
  User root
  IdentityFile ~/.ssh/id_ed25519
  BatchMode yes
END
}

# ssh_host NAME SRV_FOLDER ADDRESS...: an sshd with its own host key, /srv, /var/tmp and homes.
# So a server has neither the other one's files nor the operator's keys.
ssh_host() {
  local name=$1 srv=$PWD/$2 files=$PWD/hosts/$1 address; shift 2
  mkdir -p "$files"/{root,home/{plain,sudoer}}
  mkdir -m 1777 "$files/tmp"
  chown plain "$files/home/plain"
  chown sudoer "$files/home/sudoer"
  ssh-keygen -q -t ed25519 -N '' -f "$files/host_key"
  cat >"$files/sshd_config" <<END
HostKey $files/host_key
PidFile none
PermitRootLogin prohibit-password
AuthenticationMethods publickey
AuthorizedKeysFile /etc/lab_authorized_keys .ssh/authorized_keys
StrictModes no
Subsystem sftp internal-sftp
END
  for address; do
    echo "ListenAddress $address:22" >>"$files/sshd_config"
    echo "$address $(cut -d' ' -f1,2 "$files/host_key.pub")" >>"$HOME/.ssh/known_hosts"
  done
  # shellcheck disable=SC2016
  start "sshd-$name" unshare --mount --propagation slave sh -ec '
    mount --bind "$1" /srv
    mount --bind "$2/tmp" /var/tmp
    mount --bind "$2/home" /run/home
    mount --bind "$2/root" "$HOME"
    exec /usr/sbin/sshd -D -e -f "$2/sshd_config"' sh "$srv" "$files"
}

ssh_hosts() {
  accounts
  operator_keys
  ssh_host first srv 127.0.0.1 127.0.0.3
  ssh_host second srv2 127.0.0.2
  sed -i 's/^127.0.0.1 /127.0.0.1,localhost /' "$HOME/.ssh/known_hosts"
  cp -a "$HOME/.ssh" pki/operator-ssh # a reset puts this back
}
