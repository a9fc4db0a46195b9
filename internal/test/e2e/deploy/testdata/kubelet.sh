#!/bin/sh
# The first process of a guest that is a Kubernetes node. Its GPUs and NICs are those of the simulated node in /node.
export PATH=/bin
mount -t proc proc /proc
mount -t devtmpfs dev /dev
mkdir -p /dev/pts /dev/shm /real-sys
mount -t devpts devpts /dev/pts
mount -t sysfs sysfs /real-sys
mount -t cgroup2 cgroup2 /real-sys/fs/cgroup
for module in /modules/*; do insmod "$module"; done

# The kubelet and runc get the parts of the real sysfs that they need.
mount --bind /node/sys /sys
for part in fs kernel block devices/system; do
	mkdir -p /sys/$part
	mount --rbind /real-sys/$part /sys/$part
done
mount --bind /node/proc/driver /proc/driver
cp -a /node/dev/nvidia* /node/dev/infiniband /dev/
# Unlike NVML, the stand-in writes beside itself, so it gets a mount that the pod's read-only one does not cover.
mkdir -p /usr/lib64
mount --bind /node/nvidia /usr/lib64
mount --make-rshared /

hostname sound
ip link set lo up
ip addr add 10.96.0.15/24 dev eth0
ip link set eth0 up
ip route add default via 10.96.0.2

mkdir -p /etc/cni/net.d /etc/containerd /var/log
touch /etc/resolv.conf /etc/hosts
echo 00000000000000000000000000000001 >/etc/machine-id
printf 'root:x:0:0::/:/bin/sh\n' >/etc/passwd
cat >/etc/cni/net.d/pods.conf <<END
{"cniVersion": "0.4.0", "name": "pods", "type": "ptp", "ipam": {"type": "host-local", "subnet": "10.244.0.0/24"}}
END
cat >/etc/containerd/config.toml <<END
version = 2
[plugins."io.containerd.grpc.v1.cri"]
sandbox_image = "localhost/pause:test"
END
cat >/kubelet.yaml <<END
apiVersion: kubelet.config.k8s.io/v1beta1
kind: KubeletConfiguration
makeIPTablesUtilChains: false
enableServer: false
END
(
	containerd &
	until ctr version; do sleep 1; done
	for image in /images/*; do ctr --namespace k8s.io images import "$image"; done
	exec kubelet --config=/kubelet.yaml --kubeconfig=/kubeconfig
) >/var/log/node.log 2>&1 &
nc -ll -p 23 -e /bin/sh &
# This also reaps the orphans.
wait
