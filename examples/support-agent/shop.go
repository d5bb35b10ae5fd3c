package main

import (
	"context"
	"database/sql"
	_ "embed"
	"errors"
	"math"
	"net/url"

	_ "github.com/mattn/go-sqlite3"

	"github.com/glovebox/glovebox/gateway"
	"github.com/glovebox/glovebox/job"
)

//go:embed shop.sql
var schema string

// shop is the service's database. Tool arguments are passed to it only as query parameters.
type shop struct{ db *sql.DB }

func openShop(ctx context.Context, path string) (shop, error) {
	db, err := sql.Open("sqlite3", "file:"+url.PathEscape(path)+"?_busy_timeout=5000")
	if err != nil {
		return shop{}, err
	}
	if _, err := db.ExecContext(ctx, schema); err != nil {
		return shop{}, errors.Join(err, db.Close())
	}
	return shop{db}, nil
}

func (s shop) isOrderOwner(ctx context.Context, caller gateway.Identity, orderID string) (isOwner bool, err error) {
	const query = `SELECT EXISTS (SELECT 1 FROM orders WHERE tenant = ? AND id = ? AND customer = ?)`
	err = s.db.QueryRowContext(ctx, query, caller.Tenant, orderID, caller.User).Scan(&isOwner)
	return isOwner, err
}

type orderRef struct {
	OrderID string `json:"order_id" jsonschema:"Such as A123"`
}

type order struct {
	ID        string  `json:"id"`
	Item      string  `json:"item"`
	Address   string  `json:"address"`
	Status    string  `json:"status"`
	Total     float64 `json:"total"`
	StaffNote string  `json:"staff_note,omitempty"`
}

func (s shop) readOrder(ctx context.Context, call *gateway.Call, in orderRef) (o order, err error) {
	const query = `SELECT id, item, address, status, total_cents / 100.0, staff_note
		FROM orders WHERE tenant = ? AND id = ?`
	row := s.db.QueryRowContext(ctx, query, call.Caller.Tenant, in.OrderID)
	err = row.Scan(&o.ID, &o.Item, &o.Address, &o.Status, &o.Total, &o.StaffNote)
	return o, err
}

type policyQuery struct {
	Query string `json:"query" jsonschema:"A word or phrase to search for"`
}

type policyResults struct {
	Passages []string `json:"passages"`
}

func (s shop) searchPolicy(ctx context.Context, _ *gateway.Call, in policyQuery) (policyResults, error) {
	const query = `SELECT body FROM policies WHERE instr(lower(title || ' ' || body), lower(?)) ORDER BY title LIMIT 5`
	rows, err := s.db.QueryContext(ctx, query, in.Query)
	if err != nil {
		return policyResults{}, err
	}
	defer rows.Close()
	results := policyResults{Passages: []string{}}
	for rows.Next() {
		var body string
		if err := rows.Scan(&body); err != nil {
			return policyResults{}, err
		}
		results.Passages = append(results.Passages, body)
	}
	return results, rows.Err()
}

type refund struct {
	OrderID string  `json:"order_id"`
	Amount  float64 `json:"amount" jsonschema:"In the order's currency, such as 19.99"`
}

func (r refund) convertToCents() int64 { return int64(math.Round(r.Amount * 100)) }

func (r refund) validateAmount() error {
	if r.Amount < 0.01 || r.Amount > 1e6 || float64(r.convertToCents())/100 != r.Amount {
		return errors.New("amount: must be from 0.01 to 1000000, in whole cents")
	}
	return nil
}

func (s shop) sumRefundedCents(ctx context.Context, tenant, orderID string) (cents int64, err error) {
	const query = `SELECT coalesce(sum(amount_cents), 0) FROM refunds WHERE tenant = ? AND order_id = ?`
	err = s.db.QueryRowContext(ctx, query, tenant, orderID).Scan(&cents)
	return cents, err
}

// issueRefund checks the limits and inserts the refund in one statement, so concurrent
// refunds cannot exceed the order's total or, without approval, approvalThresholdCents.
func (s shop) issueRefund(ctx context.Context, call *gateway.Call, in refund) (refund, error) {
	result, err := s.db.ExecContext(ctx, `
		INSERT INTO refunds SELECT ?1, tenant, id, ?4 FROM orders
		WHERE tenant = ?2 AND id = ?3
		AND ?4 + (SELECT coalesce(sum(amount_cents), 0) FROM refunds WHERE tenant = ?2 AND order_id = ?3)
		    <= iif(?5, total_cents, min(total_cents, ?6))`,
		call.Key, call.Caller.Tenant, in.OrderID, in.convertToCents(), call.Approved, approvalThresholdCents)
	if err != nil {
		return refund{}, err
	}
	insertedRowCount, err := result.RowsAffected()
	if err == nil && insertedRowCount == 0 {
		err = gateway.Refuse(job.Failed, "amount exceeds the order's refundable balance")
	}
	return in, err
}
