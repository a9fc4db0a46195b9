// Package deploy tests each way to install the exporter, with the real tools. Run it as root with make test-deploy.
package deploy
