package sink

import (
	"io"

	"github.com/sftpipe/sftpipe/checkpoint"
	"github.com/sftpipe/sftpipe/internal/wire"
)

// renamesNoMore reports whether the server has refused to rename what was sealed before tempFileName became none.
func (r *run) renamesNoMore(err error) bool { return err != nil && r.cfg.NoTempFile && r.refused(err) }

// copySealed gives a sealed file its final name by copying it, since its events will not be read again.
func (r *run) copySealed(f *checkpoint.SinkFile) error {
	if err := r.checkVacant(*f); err != nil {
		return err
	}
	// The server may allow only one open file.
	content := spooled{spool: &r.outputs.spool}
	defer content.release()
	if err := r.fetch(f.File.Temp, &content); err != nil {
		return err
	}
	f.Override = true // from here on, whatever has the name is a copy that was cut short
	if err := r.save(); err != nil {
		return err
	}
	file, err := r.create(string(f.File.Final))
	if err != nil {
		return err
	}
	if r.cfg.Chmod != 0 {
		_ = r.outputs.conn.Chmod(r.ctx, string(f.File.Final), r.cfg.Chmod) // some servers do it only once the file is closed
	}
	if err := content.copyTo(file); err != nil {
		file.Abort()
		return err
	}
	if err := r.closeFinal(file, string(f.File.Final)); err != nil {
		return err
	}
	if err := r.removeTemp(f.File.Temp); err != nil {
		return err
	}
	f.File.Temp = ""
	return r.save()
}

func (r *run) fetch(name wire.Path, to io.Writer) error {
	entry, err := r.outputs.conn.Stat(r.ctx, string(name))
	if err != nil {
		return err
	}
	file, err := r.outputs.conn.Open(r.ctx, string(name), entry.Size, entry.ModTime)
	if err != nil {
		return err
	}
	defer file.Close()
	_, err = io.Copy(to, file)
	return err
}

func (r *run) removeTemp(name wire.Path) error {
	return r.remove(r.outputs.conn, checkpoint.SinkFile{File: checkpoint.Staged{Temp: name}})
}
