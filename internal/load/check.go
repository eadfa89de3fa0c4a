package load

import "benchmatrix/internal/human"

var tooLargeToCheck = newFailure(FaultContent, "body of over "+human.Bytes(maxCheckedBody)+", which is too large to check")

// judge counts a complete reply's status and takes its cookies and captures. It returns the
// redirect to follow, or else what is wrong with the reply, or neither.
func (l *loop) judge(u *user, fetched *resource, r *reply) (next *resource, _ *Failure) {
	c := &l.counters
	if r.status < 0 || r.status >= statusCodes {
		return nil, badStatusCode
	}
	if l.isCounted(u) {
		c.statuses[r.status]++
		if r.early && len(fetched.body) > 0 {
			c.tally.EarlyReplies++
		}
	}
	l.values.user = u
	if r.kept != nil && fetched.readsFields {
		l.takeFields(fetched, r.kept)
	}
	if !fetched.expects(r.status) {
		switch {
		case r.kept == nil || len(r.kept.location) == 0:
		case l.job.Target.FollowRedirects:
			return l.redirect(fetched.draft, r.status, string(r.kept.location))
		case c.tally.Location == "":
			c.tally.Location = l.showLocation(fetched, string(r.kept.location))
		}
		return nil, c.wrongStatus(r.status)
	}
	return nil, l.checkBody(fetched, r)
}

// checkBody takes the size on the wire as good too, which is all that release 1 knew of a compressed body.
func (l *loop) checkBody(fetched *resource, r *reply) *Failure {
	size, found := r.bytes, r.found
	if fetched.isHead {
		if size = r.declared; r.kept != nil && r.kept.coding != uncoded {
			size = -1
		}
	}
	isRightSize := fetched.size == nil || size < 0 || size == *fetched.size
	var body []byte
	if r.kept.hasBody() && (!isRightSize || fetched.text != nil || fetched.readsBody) {
		var failure *Failure
		if body, failure = l.decoder.decode(r.kept); failure != nil {
			return failure
		}
		size = int64(len(body))
		isRightSize = isRightSize || size == *fetched.size
		found = fetched.text == nil || fetched.text.Found(fetched.text.Scan(0, body))
	}
	switch {
	case !isRightSize:
		return l.counters.wrongSize(size, *fetched.size)
	case fetched.text != nil && !found:
		return missingText
	case len(fetched.captures) > 0:
		return l.takeCaptures(fetched, body)
	}
	return nil
}
