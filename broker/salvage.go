package broker

import (
	"errors"
	"fmt"
	"io"
	"os"

	"github.com/harelane/harelane/broker/internal/disk"
	"github.com/harelane/harelane/broker/internal/vhost"
)

// Salvage checks the data folder of a stopped broker and, if it is damaged, rebuilds it from all that
// is readable. The original files stay in the folder under a prefix. What could not be read is
// written to report, by queue, file and offset.
func Salvage(dir string, report io.Writer) error {
	if _, err := os.Stat(dir); err != nil {
		return fmt.Errorf("%w; set BROKER_DATA_DIR to the broker's data folder", err)
	}
	fs, err := disk.OpenDir(dir)
	if err != nil {
		return err
	}
	return errors.Join(vhost.Salvage(fs, report), fs.Close())
}
