package source

import (
	"path"
	"time"

	"github.com/sftpipe/sftpipe/checkpoint"
	"github.com/sftpipe/sftpipe/internal/wire"
)

// disposal returns where the options send a file whose delivery has ended, or "" if it stays.
func (s *Source) disposal(e *checkpoint.File) (target string, remove bool) {
	env := envOf(s.cfg, e.Seen, time.Now())
	switch {
	case e.Error != "" && (s.cfg.MoveFailed.IsZero() || e.Unreadable || e.Location != ""), e.Archived:
		return "", false
	case e.Error != "":
		return s.cfg.MoveFailed.MoveTarget(&env), false
	case !s.cfg.Move.IsZero():
		return s.cfg.Move.MoveTarget(&env), false
	case s.cfg.Delete && !e.Truncated && (!e.Unselected || s.cfg.AllowEmpty):
		return path.Join(path.Dir(s.where(e)), ".sftpipe-"+e.Delivery), true
	case e.Location != "":
		return path.Join(s.cfg.Dir(), string(e.Path)), false // back from where moveFailed put it
	}
	return "", false
}

// settle gives an entry that has just become Published or Failing its last state, if its file is to stay where it is.
func (s *Source) settle(e *checkpoint.File) {
	switch target, remove := s.disposal(e); {
	case target == "":
		stay(e)
	case remove:
		e.Target, e.Delete = wire.Path(target), true // this name needs no search, which saves a write
	}
}

func stay(e *checkpoint.File) {
	e.State, e.Owner, e.Target, e.Delete, e.Refusal = checkpoint.Done, "", "", false, ""
	if e.Error != "" {
		e.State = checkpoint.Failed
	}
}
